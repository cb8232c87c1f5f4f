"""What each of Meta's error codes means for a reply, in an answer or in a status webhook."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from openclaw_store import RetryLater

BAD_TOKEN = 190
MAYBE_APPLIED = {1, 131000}

_OF_THE_CHAT = {131056, 131208}
_THROTTLED = {4, 80007, 130429}
_OUT_OF_SERVICE = {2, 131016, 131057, BAD_TOKEN, 368, 131031, 131042}
"""Meta is down, or the operator must act: on the token, a restriction or the payment."""
_WINDOW_CLOSED = 131047


class ApiError(BaseModel):
    code: int = 0
    message: str = Field("", validation_alias=AliasChoices("message", "title"))
    error_data: dict[str, Any] = {}

    def __str__(self) -> str:
        if self.code == _WINDOW_CLOSED:
            return f"{self.code} the 24-hour window is closed; retry after the person writes again"
        return f"{self.code} {self.message} {self.error_data.get('details', '')}".strip()

    @property
    def is_outage(self) -> bool:
        return self.code in _OUT_OF_SERVICE

    def as_retry(self, reason: str, after_ms: int | None = None) -> RetryLater | None:
        """None unless the error can pass."""
        if self.is_outage or self.code in _THROTTLED:
            return RetryLater(reason, after_ms, account_wide=True)
        return RetryLater(reason, after_ms) if self.code in _OF_THE_CHAT else None
