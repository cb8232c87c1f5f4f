"""What the built-in channels share: an account's settings, its files, and failed calls."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Mapping
from contextlib import aclosing, contextmanager
from functools import wraps
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from aiohttp.typedefs import StrOrURL
from pydantic import SecretStr
from pydantic.alias_generators import to_camel

from openclaw_service.channels.http import HttpClient, RequestFailed
from openclaw_store import (
    DEFAULT_ACCOUNT,
    Attachment,
    CannotTell,
    Channel,
    CheckOutcome,
    ConfigError,
    DownloadRefused,
    Refused,
    SendOutcome,
)
from openclaw_store.config import ChannelSettings

Settings = TypeVar("Settings", bound=ChannelSettings)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Method = Callable[Arguments, Coroutine[Any, Any, Result]]


class FileLink(NamedTuple):
    url: StrOrURL
    headers: Mapping[str, str] | None = None


class AccountChannel(Channel, Generic[Settings]):
    """One account of the config. Its errors point at the key to fix."""

    def __init__(self, account: str, settings: Settings) -> None:
        self.account = account
        self._settings = settings
        self._owner = config_path(self.name, account)

    def _required(self, field: str, cure: str) -> str:
        """A setting that the channel cannot do without."""
        value = getattr(self._settings, field) or ""
        if text := (value.get_secret_value() if isinstance(value, SecretStr) else value).strip():
            return text
        raise ConfigError(f"{self._owner}.{to_camel(field)} is not set. {cure}")

    async def download(self, attachment: Attachment) -> bytes:
        return b"".join([part async for part in self.download_stream(attachment)])


class HttpChannel(AccountChannel[Settings]):
    """A subclass sets `_http`, and says in `_locate` where a file is."""

    _http: HttpClient

    async def _locate(self, attachment: Attachment) -> FileLink:
        raise NotImplementedError

    async def download_stream(self, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(self._http.download(*await self._locate(attachment))) as parts:
                async for part in parts:
                    yield part
        except RequestFailed as failure:
            if isinstance(failure.outcome, Refused):  # tells the gateway not to try again
                raise DownloadRefused(failure.outcome.reason) from None
            raise

    async def close(self) -> None:
        await self._http.close()


def config_path(channel: str, account: str) -> str:
    return f"channels.{channel}" + ("" if account == DEFAULT_ACCOUNT else f".accounts.{account}")


@contextmanager
def verifying(keys: str) -> Iterator[None]:
    """Around a channel's first call. If the platform refuses it, those keys are the suspects."""
    try:
        yield
    except RequestFailed as failure:
        if failure.is_refusal:
            raise ConfigError(f"{failure}. Check {keys}.") from None
        raise


def sending(method: Method[Arguments, SendOutcome]) -> Method[Arguments, SendOutcome]:
    """For `send`, `edit` and `delete`: a call that fails is the outcome."""

    @wraps(method)
    async def attempt(*args: Arguments.args, **kwargs: Arguments.kwargs) -> SendOutcome:
        try:
            return await method(*args, **kwargs)
        except RequestFailed as failure:
            return failure.outcome

    return attempt


def checking(method: Method[Arguments, CheckOutcome]) -> Method[Arguments, CheckOutcome]:
    """For `check`: a question that is refused stays open, and any other is asked again later."""

    @wraps(method)
    async def ask(*args: Arguments.args, **kwargs: Arguments.kwargs) -> CheckOutcome:
        try:
            return await method(*args, **kwargs)
        except RequestFailed as failure:
            return CannotTell() if isinstance(failure.outcome, Refused) else failure.as_outage()

    return ask
