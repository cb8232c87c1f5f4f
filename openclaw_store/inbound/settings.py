"""The arguments of a command that changes a setting, read as changes to `Overrides`."""

import re
from collections.abc import Mapping
from typing import Any, get_args

from openclaw_store.clock import DAY, HOUR, MINUTE, SECOND, Millis
from openclaw_store.config import Policies
from openclaw_store.config.messages import Queue
from openclaw_store.config.policy import DropPolicy, Overrides, QueueMode
from openclaw_store.config.spellings import other_values
from openclaw_store.inbound.catalogue import UNSET_WORDS, Setting, Spec
from openclaw_store.text import cut

NewValues = Mapping[str, Any]
"""New values by field of `Overrides`. None gives a field back to the config."""

MAX_QUEUE_DEBOUNCE: Millis = 60 * SECOND
MAX_QUEUE_CAP = 1000

_MODES = {**{mode: mode for mode in get_args(QueueMode)}, **other_values(Queue, "mode")}
QUEUE_WORDS = (*_MODES, *UNSET_WORDS)
_NO_QUEUE_OVERRIDES = dict.fromkeys(name for name in Overrides._fields if name.startswith("queue_"))

_OPTION = re.compile(r"(debounce|cap|drop)[:=](.*)")
_DURATION = re.compile(r"(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})(ms|s|m|h|d|)", re.ASCII)
_UNITS = {"": 1, "ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


class BadValue(Exception):
    """Names the notice that gives a hint to the person who typed the value."""

    def __init__(self, notice: str, value: str, **facts: object) -> None:
        super().__init__(notice)
        self.notice = notice
        self.values = {"value": cut(value, 60), **facts}


def changes_for(spec: Spec, args: str, agent_id: str, policies: Policies) -> NewValues:
    """Empty where the arguments only ask for the current value. Raises `BadValue`."""
    if not args:
        return {}
    if spec.setting:
        return _word(spec, spec.setting, args)
    if spec.name == "queue":
        return _queue(args)
    return _model(args, agent_id, policies)


def thinking_refusal(
    asked: Overrides, base: Overrides, agent_id: str, policies: Policies
) -> BadValue | None:
    """The hint for a level that the model, after `asked`, does not have."""
    if asked.thinking is None or asked.thinking == "off":
        return None
    model = policies.run(agent_id, asked.over(base)).models[0]
    return BadValue("bad_thinking", asked.thinking) if model.never_thinks else None


def _word(spec: Spec, setting: Setting, args: str) -> NewValues:
    word = setting.synonyms.get(args.lower(), args.lower())
    if word not in (*setting.values, *UNSET_WORDS):
        raise BadValue("bad_setting", args, command=spec.name, choices=", ".join(setting.values))
    return {setting.name: None if word in UNSET_WORDS else word}


def _model(name: str, agent_id: str, policies: Policies) -> NewValues:
    if name.lower() in ("list", "status"):
        return {}
    if name.lower() in UNSET_WORDS:
        return {"model": None}
    numbered = {str(n): model for n, model in enumerate(policies.model_choices(agent_id), 1)}
    model = numbered.get(name) or policies.resolve_model(agent_id, name)
    if model is None:
        refs = ", ".join(choice.ref for choice in numbered.values())
        raise BadValue("bad_model", name, choices=refs)
    return {"model": model.ref}


def _queue(args: str) -> NewValues:
    changes: dict[str, Any] = {}
    for word in args.lower().split():
        if word in UNSET_WORDS:
            changes |= _NO_QUEUE_OVERRIDES
        elif word in _MODES:
            changes["queue_mode"] = _MODES[word]
        elif option := _OPTION.fullmatch(word):
            changes |= _queue_option(*option.groups())
        else:
            raise BadValue("bad_queue_mode", word, choices=", ".join(get_args(QueueMode)))
    return changes


def _queue_option(key: str, value: str) -> NewValues:
    if key == "debounce":
        duration = _DURATION.fullmatch(value)
        millis = round(float(duration[1]) * _UNITS[duration[2]]) if duration else None
        if millis is None or millis > MAX_QUEUE_DEBOUNCE:
            raise BadValue("bad_debounce", value)
        return {"queue_debounce_ms": millis}
    if key == "cap":
        if not (value.isdecimal() and len(value) < 10 and 1 <= int(value) <= MAX_QUEUE_CAP):
            raise BadValue("bad_cap", value, most=MAX_QUEUE_CAP)
        return {"queue_cap": int(value)}
    if value not in get_args(DropPolicy):
        raise BadValue("bad_drop", value, choices=", ".join(get_args(DropPolicy)))
    return {"queue_drop": value}
