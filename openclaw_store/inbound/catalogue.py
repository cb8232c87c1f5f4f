"""Every chat command: its names, its arguments and who may use it.

Recognition, permissions and `/help` all read this table. A row with a `setting` sets that field
of `Overrides`; any other row needs a handler of its name in `machine/commands.py`. Each
has a summary in the notices, named `about_<name>`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from openclaw_store.config import policy
from openclaw_store.config.agents import AgentSettings
from openclaw_store.config.spellings import other_values
from openclaw_store.notices import wording
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import ChatType

Rank = Literal["guest", "member", "full", "owner"]
_RANKS = ("none", *get_args(Rank))

UNSET_WORDS = ("default", "inherit", "clear", "reset")


@dataclass(frozen=True, slots=True)
class Setting:
    """A field of `Overrides` that takes one of a few words."""

    name: str
    values: tuple[str, ...]
    synonyms: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Spec:
    name: str
    arguments: str = ""
    aliases: tuple[str, ...] = ()
    direct: Rank = "member"
    """The least that a sender must be in a direct chat."""
    shared: Rank = "member"
    """The same in a group or channel."""
    directive: bool = False
    """It may stand beside other text, and then affects that message only."""
    setting: Setting | None = None
    for_any_owner: bool = False
    """It answers what owners are asked, so `commands.allowFrom` cannot keep it from one."""

    def allows(self, access: AccessDecision, chat_type: ChatType) -> bool:
        as_owner = access.owner and (access.authority == "full" or self.for_any_owner)
        rank = "owner" if as_owner else access.authority
        needed = self.direct if chat_type == "direct" else self.shared
        return _RANKS.index(rank) >= _RANKS.index(needed)

    @property
    def usage(self) -> str:
        values = f"[{'|'.join(self.setting.values)}]" if self.setting else ""
        return f"/{self.name} {self.arguments or values}".rstrip()


_TABLE = (
    Spec("stop", direct="guest", shared="guest"),
    Spec("new", "[model|text]", direct="guest"),
    Spec("reset", "[text]", direct="guest"),
    Spec("status"),
    Spec("compact", "[instructions]"),
    Spec("steer", "<text>", aliases=("tell",)),
    Spec(
        "think",
        aliases=("thinking", "t"),
        directive=True,
        setting=Setting(
            "thinking",
            get_args(policy.ThinkingLevel),
            other_values(AgentSettings, "thinkingDefault"),
        ),
    ),
    Spec(
        "reasoning",
        aliases=("reason",),
        directive=True,
        setting=Setting("reasoning", get_args(policy.ReasoningDisplay)),
    ),
    Spec(
        "verbose",
        aliases=("v",),
        shared="full",
        directive=True,
        setting=Setting("verbose", get_args(policy.VerboseLevel)),
    ),
    Spec("model", "[name|number|list|default]", shared="full", directive=True),
    Spec("models", "[name|number]", shared="full"),
    Spec("queue", "[mode] [debounce:2s] [cap:20] [drop:old]", shared="full", directive=True),
    Spec(
        "usage",
        "[off|tokens|full|cost|reset]",
        setting=Setting("usage", get_args(policy.UsageFooter), {"on": "tokens"}),
    ),
    Spec(
        "activation",
        direct="owner",
        shared="owner",
        setting=Setting("activation", get_args(policy.Activation)),
    ),
    Spec("reminders", "[cancel ID]"),
    Spec("approve", "<ID>", direct="owner", shared="owner", for_any_owner=True),
    Spec("deny", "<ID> [reason]", direct="owner", shared="owner", for_any_owner=True),
    Spec("start", "[code]", direct="guest"),
    Spec("whoami", aliases=("id",), direct="guest", shared="guest"),
    Spec("help", direct="guest", shared="guest"),
    Spec("commands"),
)

COMMANDS = {spec.name: spec for spec in _TABLE}
BY_ANY_NAME = {name: spec for spec in _TABLE for name in (spec.name, *spec.aliases)}


def chat_commands(locale: policy.Locale = "en") -> list[tuple[str, str]]:
    """The name and summary of each command that a listed person has, for a platform's menu."""
    names = (spec.name for spec in _TABLE if spec.direct != "owner" and spec.name != "start")
    return [(name, wording(f"about_{name}", locale)) for name in names]
