"""`gateway`, `delivery`, `retention`, `logging` and `env`: running the service."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, SecretStr, model_validator

from openclaw_store.clock import DAY, SECOND
from openclaw_store.config.section import Count, Name, Port, Positive, Section, required, setting

Role = Literal["chat", "read", "operator", "owner"]

BIND_ADDRESSES = {"loopback": "127.0.0.1", "localhost": "127.0.0.1", "lan": "0.0.0.0"}
UNSERVED_BINDS = ("auto", "custom", "tailnet")
"""OpenClaw's other modes. They are taken for `loopback`, so that its config loads."""


def bind_address(bind: str) -> str:
    """The IP address that a value of `gateway.bind` stands for."""
    bind = "loopback" if bind in UNSERVED_BINDS else bind
    try:
        return str(ip_address(BIND_ADDRESSES.get(bind, bind.strip("[]"))))
    except ValueError:
        raise ValueError('should be "loopback", "lan" or an IP address, with no port') from None


def _known_bind(bind: str) -> str:
    bind_address(bind)
    return bind


class NamedToken(Section):
    name: Name = required("Who holds it, as `v_audit` will say.")
    token: SecretStr = required("The bearer token.")
    role: Role = required("What it may do.")


class Auth(Section):
    token: SecretStr | None = setting(
        None, "The owner's bearer token. Unset: one is made and kept beside the database."
    )
    tokens: tuple[NamedToken, ...] = setting((), "More tokens, each with a name and a role.")

    @model_validator(mode="after")
    def _each_is_distinct(self) -> Self:
        names: set[str] = set()
        secrets = {self.token.get_secret_value().strip() if self.token else "", ""}
        for each in self.tokens:
            name, secret = each.name.lower(), each.token.get_secret_value().strip()
            # A chat token's name is its account on the local channel.
            if name in names or (name, each.role) == ("default", "chat"):
                raise ValueError(f'the name "{each.name}" is taken; give that token another')
            if secret in secrets:
                raise ValueError(f'the token of "{each.name}" is empty or in use; give it its own')
            names.add(name)
            secrets.add(secret)
        return self


class ChatCompletions(Section):
    enabled: bool = setting(False, "Serve `/v1/chat/completions` and `/v1/models`.")


class Endpoints(Section):
    chat_completions: ChatCompletions = setting({}, "The OpenAI-compatible endpoint.")


class Http(Section):
    endpoints: Endpoints = setting({}, "Those that are off by default.")


class ControlUi(Section):
    allowed_origins: tuple[str, ...] = setting(
        (), "Where your reverse proxy serves it and the API, such as `https://claw.example.com`."
    )


class Reload(Section):
    mode: Literal["hot", "off"] = setting("hot", "`hot` applies edits without a restart.")


class GatewaySettings(Section):
    port: Port = setting(8789, "The port of the HTTP API and the Control UI.")
    bind: Annotated[str, AfterValidator(_known_bind)] = setting(
        "loopback", "Where they listen: `loopback`, `lan` (every interface) or an IP address."
    )
    auth: Auth = setting({}, "Access to them.")
    http: Http = setting({}, "Optional parts of the HTTP API.")
    control_ui: ControlUi = setting({}, "The Control UI.")
    reload: Reload = setting({}, "Watching the config's files.")
    shutdown_grace_ms: Count = setting(10 * SECOND, "How long runs and sends get to finish.")


class DeliverySettings(Section):
    expire_after_ms: Positive = setting(
        DAY, "How long a reply is tried before it is marked failed."
    )
    on_unknown: Literal["resend", "hold"] = setting(
        "resend", "If a send may have arrived: risk a repeat, or leave it for the operator."
    )


class Retention(Section):
    messages_days: Positive | None = setting(None, "Inbound messages that are settled.")
    transcripts_days: Positive | None = setting(None, "Transcripts.")
    transitions_days: Positive | None = setting(None, "The log of state changes.")
    outbox_days: Positive | None = setting(None, "Replies that are settled.")


class Logging(Section):
    level: Literal["debug", "info", "warning", "error", "critical"] = setting(
        "info", "The least severe level that is logged."
    )
    format: Literal["text", "json"] = setting("text", "`json` writes one object a line.")


class Env(Section):
    vars: dict[str, SecretStr] = setting({}, "Values for `${NAME}`, where nothing else sets them.")
