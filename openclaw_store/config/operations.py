"""`gateway`, `delivery`, `retention`, `logging` and `env`: running the service."""

from typing import Literal

from pydantic import SecretStr

from openclaw_store.clock import DAY, SECOND
from openclaw_store.config.section import Count, Port, Positive, Section, setting


class Auth(Section):
    token: SecretStr | None = setting(
        None, "The HTTP API's bearer token. Unset: one is made and kept beside the database."
    )


class ControlUi(Section):
    allowed_origins: tuple[str, ...] = setting(
        (), "Where your reverse proxy serves it and the API, such as `https://claw.example.com`."
    )


class Reload(Section):
    mode: Literal["hot", "off"] = setting("hot", "`hot` applies edits without a restart.")


class GatewaySettings(Section):
    port: Port = setting(8789, "The port of the HTTP API and the Control UI.")
    auth: Auth = setting({}, "Access to them.")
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
