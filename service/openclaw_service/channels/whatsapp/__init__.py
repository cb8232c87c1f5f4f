"""WhatsApp, through Meta's Cloud API: a signed webhook in, the Graph API out."""

from pydantic import SecretStr

from openclaw_store.config import Name, PlatformFacts, RootUrl, UrlPath, WebhookSettings, setting
from openclaw_store.outbound.markup import MarkerDialect


class WhatsAppSettings(WebhookSettings):
    credential = "phone_number_id"

    phone_number_id: Name | None = setting(None, "The Cloud API's id for the business number.")
    access_token: SecretStr | None = setting(None, "A system user's token.")
    app_secret: SecretStr | None = setting(None, "Proves that a request is Meta's.")
    verify_token: SecretStr | None = setting(None, "The word that you gave Meta for the webhook.")
    api_root: RootUrl = setting("https://graph.facebook.com/v25.0", "The API, with its version.")
    webhook_path: UrlPath = setting("/whatsapp-webhook", "The path that the webhook listens on.")
    message_prefix: str = setting("", "Put before each inbound text that the model sees.")

    @property
    def inbound_prefix(self) -> str:
        return self.message_prefix


PLATFORM = PlatformFacts(
    "WhatsApp",
    WhatsAppSettings,
    f"{__name__}.channel:WhatsApp",
    case_sensitive_ids=True,
    tables="bullets",
    reply_to_mode="off",
)
DIALECT = MarkerDialect()
