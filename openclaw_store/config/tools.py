"""`tools` and `mcp`: what an agent may call, who must agree, and how voice notes are heard."""

from pathlib import Path
from typing import Literal, Self

from pydantic import SecretStr, model_validator

from openclaw_store.config.section import (
    Duration,
    Name,
    Positive,
    RootUrl,
    Section,
    Url,
    required,
    setting,
)


class ApprovalSettings(Section):
    require: tuple[Name, ...] = setting((), "Names or globs of tools that wait for an owner.")
    exempt: tuple[Name, ...] = setting((), "Names or globs that never wait, whatever marks them.")
    timeout_minutes: Duration = setting(24 * 60, "A call that nobody decides is then denied.")


class StaffChat(Section):
    channel: Name = required("A channel's name.")
    account: Name | None = setting(None, "Its account. Unset: the channel's default one.")
    conversation: Name = required("The chat's id.")
    thread: Name | None = setting(None, "A thread or topic in it.")


class HandoffSettings(Section):
    enabled: bool = setting(False, "Offer the `handoff` tool, which asks for a person.")
    notify: StaffChat | None = setting(None, "Where staff are told. Unset: the owners' chats.")
    overdue_minutes: Duration = setting(15, "A longer wait for staff shows in health.")


class AudioRequest(Section):
    """What one transcription model can set, and takes from `tools.media.audio` if it does not."""

    base_url: RootUrl | None = setting(None, "The API's address. Unset: the provider's.")
    headers: dict[str, SecretStr] = setting({}, "Sent with each request.")
    language: Name | None = setting(None, "The language spoken, such as `ko`. Unset: detected.")
    prompt: str | None = setting(None, "Names and terms that help the model to spell.")
    max_bytes: Positive = setting(20 * 1024 * 1024, "A larger recording is not sent.")
    timeout_seconds: Duration = setting(60, "The time allowed for one recording.")


class AudioModel(AudioRequest):
    type: Literal["provider", "cli"] = setting("provider", "An entry for a program is skipped.")
    provider: Name = setting("openai", "One of `models.providers`, whose key is used.")
    model: Name | None = setting(None, "Its id there. Unset: OpenAI's or Groq's usual one.")


class Audio(AudioRequest):
    enabled: bool | None = setting(
        None, "Transcribe voice notes. Unset: if `models` are listed or the agent runs on OpenAI."
    )
    models: tuple[AudioModel, ...] = setting((), "Tried in order. Unset: OpenAI's.")


class MediaSettings(Section):
    audio: Audio = setting({}, "Voice notes, through an OpenAI-compatible transcription API.")


class Tools(Section):
    allow: tuple[Name, ...] | None = setting(None, "Names or `*` globs to offer. Unset: all.")
    deny: tuple[Name, ...] = setting((), "Names or globs never to offer, whatever allows them.")
    timeout_seconds: Duration = setting(60, "The time allowed for one call.")
    approval: ApprovalSettings = setting({}, "Calls that wait for an owner's consent.")
    handoff: HandoffSettings = setting({}, "Letting the model pass a chat to staff.")


class GlobalTools(Tools):
    media: MediaSettings = setting({}, "Understanding what people send.")


class ToolFilter(Section):
    include: tuple[Name, ...] | None = setting(None, "Names or globs to offer. Unset: all.")
    exclude: tuple[Name, ...] = setting((), "Names or globs to leave out.")


class McpServer(Section):
    enabled: bool = setting(True, "False skips the server.")
    command: Name | None = setting(None, "The program of a local server.")
    args: tuple[str, ...] = setting((), "Its arguments.")
    env: dict[str, SecretStr] = setting({}, "Its environment variables.")
    cwd: Path | None = setting(None, "Its working folder.")
    url: Url | None = setting(None, "The address of a remote server.")
    transport: Literal["stdio", "streamable-http"] | None = setting(
        None, "Unset: `stdio` with a `command`, else `streamable-http`."
    )
    headers: dict[str, SecretStr] = setting({}, "Sent with each request to a remote server.")
    connection_timeout_ms: Positive = setting(30_000, "The time allowed for connecting.")
    request_timeout_ms: Positive = setting(60_000, "The time allowed for one request.")
    tool_filter: ToolFilter = setting({}, "Which of its tools to offer, by the server's names.")
    idempotent_tools: tuple[Name, ...] = setting(
        (), "Names or globs of tools that are safe to call again after a crash."
    )

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.enabled and (self.command is None) == (self.url is None):
            raise ValueError("needs either command (a local server) or url (a remote one)")
        return self


class Mcp(Section):
    servers: dict[str, McpServer] = setting({}, "Their tools are offered as `<server>__<tool>`.")
