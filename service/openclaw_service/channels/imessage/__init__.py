"""iMessage, through the `imsg` program on a signed-in Mac."""

from pathlib import Path
from typing import Literal

from openclaw_store.config import ChannelSettings, Name, PlatformFacts, setting


class IMessageSettings(ChannelSettings):
    cli_path: Name = setting("imsg", "The `imsg` program, or a script that runs it.")
    db_path: Path | None = setting(None, "The Messages database. Unset: the user's own.")
    remote_host: Name | None = setting(None, "The Mac that `cliPath` reaches. Files are refused.")
    include_attachments: bool = setting(False, "Pass on the files that people send.")
    attachment_roots: tuple[Path, ...] = setting(
        (), "The folders that files may be read from. Unset: that of Messages."
    )
    send_transport: Literal["auto", "bridge", "applescript"] = setting("auto", "How `imsg` sends.")
    coalesce_same_sender_dms: bool = setting(
        False, "Hold direct texts, commands too, so that a text and its link form one turn."
    )

    @property
    def merge_hold_ms(self) -> int:
        return 7000 if self.coalesce_same_sender_dms else 0


PLATFORM = PlatformFacts(
    "iMessage", IMessageSettings, f"{__name__}.channel:IMessage", debounces_groups=False
)
