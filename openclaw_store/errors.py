"""Errors that a person can act on. Each message names the cause and the cure."""

from typing import Literal


class GatewayError(Exception):
    """Shown as it is, with no traceback."""


class ConfigError(GatewayError):
    """The configuration cannot be used."""


class StoreError(GatewayError):
    """The database cannot be opened or written. Nothing was acknowledged."""


class NotFound(GatewayError):
    """No session, message, reply or pairing request goes by that name."""


class InvalidRequest(GatewayError):
    """What was asked cannot be done as given."""


class DatabaseInUse(StoreError):
    """Another gateway holds the database's lock."""


FailureKind = Literal[
    "auth",
    "billing",
    "rate_limit",
    "overloaded",
    "timeout",
    "model_not_found",
    "context_overflow",
    "image_refused",
    "rejected",
    "filtered",
    "budget",
    "step_limit",
    "empty",
    "other",
]
"""`rejected` is a request refused for no known cause; `filtered`, one by a content filter."""


class RunError(Exception):
    """Why a model call or a run failed. The chat sees a notice for `kind`, never `detail`."""

    def __init__(
        self,
        kind: FailureKind,
        detail: str,
        *,
        provider: str | None = None,
        retryable: bool = False,
        retry_after_ms: int | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.detail = detail
        self.provider = provider
        self.retryable = retryable
        self.retry_after_ms = retry_after_ms
