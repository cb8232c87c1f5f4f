"""Matrix, through the client API, in rooms without encryption."""

from typing import ClassVar, Literal

from pydantic import SecretStr

from openclaw_service.channels.matrix.dialect import MatrixDialect
from openclaw_store.config import ChannelSettings, Ids, Name, PlatformFacts, RootUrl, setting


class MatrixSettings(ChannelSettings):
    credential = "access_token"
    variables: ClassVar = {
        "homeserver": "MATRIX_HOMESERVER",
        "access_token": "MATRIX_ACCESS_TOKEN",
        "user_id": "MATRIX_USER_ID",
    }
    other_keys: ClassVar = {"rooms": "groups"}

    homeserver: RootUrl | None = setting(None, "The server's address.")
    access_token: SecretStr | None = setting(None, "The bot user's token.")
    user_id: Name | None = setting(None, "The bot user. Unset: the server is asked.")
    auto_join: Literal["off", "allowlist", "always"] = setting("off", "Which invites to accept.")
    auto_join_allowlist: Ids = setting((), "Room ids, aliases or `*`, for `allowlist`.")


PLATFORM = PlatformFacts(
    "Matrix",
    MatrixSettings,
    f"{__name__}.channel:Matrix",
    room_id="!.+",
    case_sensitive_ids=True,
    tables="bullets",
    reply_to_mode="off",
)
DIALECT = MatrixDialect()
