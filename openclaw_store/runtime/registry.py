"""The gateway's channels: finding the one for a route."""

from collections.abc import AsyncGenerator, Iterable

from openclaw_store.channel import (
    Channel,
    OutboundMessage,
    RetryLater,
    SendOutcome,
    Sent,
    Traits,
)
from openclaw_store.errors import ConfigError, NotFound
from openclaw_store.store.media import MediaFolder
from openclaw_store.values.inbound import (
    LOCAL,
    Attachment,
    Media,
    Route,
)


class LocalChannel(Channel):
    """Local clients read the outbox's rows, and upload straight to the media folder."""

    name = LOCAL
    traits = Traits(markup="markdown", text_limit=1 << 30, case_sensitive_ids=True)

    def __init__(self, files: MediaFolder) -> None:
        self._files = files

    async def send(self, message: OutboundMessage) -> SendOutcome:
        return Sent()

    def download_stream(self, attachment: Attachment) -> AsyncGenerator[bytes, None]:
        return self._files.read_stream(Media(attachment.ref, attachment.mime))


class AbsentChannel(Channel):
    """Stands in for an account that has left the config. Its replies wait for it to return."""

    name = "absent"

    async def send(self, message: OutboundMessage) -> SendOutcome:
        route = message.route
        return RetryLater(f"{route.channel} account {route.account!r} is not configured")


class ChannelRegistry:
    def __init__(self, channels: Iterable[Channel], files: MediaFolder, *, paused: bool) -> None:
        """A `paused` gateway has no channels, and so takes any route on trust."""
        self._paused = paused
        self.channels: dict[tuple[str, str], Channel] = {}
        for channel in channels:
            if channel.name == LOCAL or (channel.name, channel.account) in self.channels:
                raise ConfigError(
                    f"There is already a channel {channel.name!r} with the account "
                    f"{channel.account!r}. Give this one another name or account."
                )
            self.channels[channel.name, channel.account] = channel
        self._local = LocalChannel(files)
        self._absent = AbsentChannel()

    def find(self, channel: str, account: str) -> Channel:
        """The local channel has any account that is asked for."""
        return (
            self._local if channel == LOCAL else self.channels.get((channel, account), self._absent)
        )

    def traits_of(self, route: Route) -> Traits:
        return self.find(route.channel, route.account).traits

    def require(self, route: Route) -> None:
        if self.find(route.channel, route.account) is self._absent and not self._paused:
            known = ", ".join([LOCAL, *(f"{name} ({account})" for name, account in self.channels)])
            raise NotFound(
                f"No channel {route.channel} ({route.account}) runs here, only {known}. "
                "Name one of those, or give the gateway that channel."
            )
