"""Every chat command: its names, its arguments and who may use it.

Recognition, permissions and `/help` all read this table. A row with a `setting` sets that field
of `Overrides`; any other row needs a handler of its name in `session/commands.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from openclaw_store.config import policy
from openclaw_store.config.agents import AgentSettings
from openclaw_store.config.spellings import other_values
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import ChatType

Rank = Literal["guest", "member", "full", "owner"]
_RANKS = ("none", *get_args(Rank))

UNSET_WORDS = ("default", "inherit", "clear", "reset")


@dataclass(frozen=True, slots=True)
class Setting:
    """A field of `Overrides` that takes one of a few words."""

    name: str
    title: str
    values: tuple[str, ...]
    synonyms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Spec:
    name: str
    summary: str
    arguments: str = ""
    aliases: tuple[str, ...] = ()
    direct: Rank = "member"
    """The least that a sender must be in a direct chat."""
    shared: Rank = "member"
    """The same in a group or channel."""
    directive: bool = False
    """It may stand beside other text, and then affects that message only."""
    setting: Setting | None = None

    def allows(self, access: AccessDecision, chat_type: ChatType) -> bool:
        rank = "owner" if access.owner and access.authority == "full" else access.authority
        needed = self.direct if chat_type == "direct" else self.shared
        return _RANKS.index(rank) >= _RANKS.index(needed)

    @property
    def usage(self) -> str:
        values = f"[{'|'.join(self.setting.values)}]" if self.setting else ""
        return f"/{self.name} {self.arguments or values}".rstrip()


_TABLE = (
    Spec("stop", "stop the current answer and cancel what waits", direct="guest", shared="guest"),
    Spec("new", "start a fresh conversation", "[model|text]", direct="guest"),
    Spec("reset", "start a fresh conversation on the same model", "[text]", direct="guest"),
    Spec("status", "show the model, context, queue and settings"),
    Spec("compact", "summarise the conversation to free up context", "[instructions]"),
    Spec("steer", "add to the answer in progress", "<text>", aliases=("tell",)),
    Spec(
        "think",
        "set how hard the model thinks",
        aliases=("thinking", "t"),
        directive=True,
        setting=Setting(
            "thinking",
            "Thinking",
            get_args(policy.ThinkingLevel),
            other_values(AgentSettings, "thinkingDefault"),
        ),
    ),
    Spec(
        "reasoning",
        "show the model's reasoning",
        aliases=("reason",),
        directive=True,
        setting=Setting("reasoning", "Reasoning", get_args(policy.ReasoningDisplay)),
    ),
    Spec(
        "verbose",
        "show tool calls and error details",
        aliases=("v",),
        shared="full",
        directive=True,
        setting=Setting("verbose", "Verbose", get_args(policy.VerboseLevel)),
    ),
    Spec(
        "model",
        "show or pin the model",
        "[name|number|list|default]",
        shared="full",
        directive=True,
    ),
    Spec("models", "list the models", "[name|number]", shared="full"),
    Spec(
        "queue",
        "set what happens to messages during an answer",
        "[mode] [debounce:2s] [cap:20] [drop:old]",
        shared="full",
        directive=True,
    ),
    Spec(
        "usage",
        "add token use to each answer, or show the totals",
        "[off|tokens|full|cost|reset]",
        setting=Setting("usage", "Usage footer", get_args(policy.UsageFooter), {"on": "tokens"}),
    ),
    Spec(
        "activation",
        "choose whether a group must mention the agent",
        direct="owner",
        shared="owner",
        setting=Setting("activation", "Activation", get_args(policy.Activation)),
    ),
    Spec("whoami", "show your sender id", aliases=("id",), direct="guest", shared="guest"),
    Spec("help", "show the main commands", direct="guest", shared="guest"),
    Spec("commands", "list every command"),
)

COMMANDS = {spec.name: spec for spec in _TABLE}
BY_ANY_NAME = {name: spec for spec in _TABLE for name in (spec.name, *spec.aliases)}
