"""What admission concludes about a message. Its `AccessDecision` is stored, so a restart agrees."""

from typing import Literal, NamedTuple

Authority = Literal["none", "guest", "member", "full"]
"""Which commands a sender has: `guest` came in by a wildcard or an open group, `member` is
listed or paired, and `full` is an owner or named in `commands.allowFrom`."""


class AccessDecision(NamedTuple):
    owner: bool = False
    authority: Authority = "none"
    mentioned: bool = False
    needs_mention: bool = False
    """What the config says for this chat. A session's `/activation` outranks it."""
    mention_detectable: bool = True
    listed: bool = True
    """The sender is on the allowlist, for `contextVisibility`."""
    hidden_quotes: tuple[str, ...] = ()
    """Those of `reply_to`, `forwarded` and `thread_starter` that the model may not see."""
    member: bool = False
    """An owner, or listed in person, or paired."""
    may_say_name: bool = False
    """It is a voice note, not yet transcribed, in which the bot might be called by name."""


class Admission(NamedTuple):
    agent_id: str
    session_key: str
    access: AccessDecision
    command_text: str
    """The text to read commands and directives from, without mentions of the bot."""
    refusal: str | None = None
    """Why the message goes no further, naming the setting responsible."""
    may_pair: bool = False
    """The refused sender is a stranger who can ask to be paired."""
    notice: str | None = None
    """The name of the notice for the refused sender, where they can put it right themselves."""
