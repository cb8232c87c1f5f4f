"""A session's settings, read as if someone had typed the commands that set them."""

from collections.abc import Iterator
from typing import Any

from openclaw_service.importing.files import text_in
from openclaw_service.importing.layouts import OldSession
from openclaw_service.importing.report import Report
from openclaw_store.config import Policies
from openclaw_store.config.policy import Overrides
from openclaw_store.inbound.catalogue import COMMANDS
from openclaw_store.inbound.settings import BadValue, changes_for

_COMMANDS = {
    "thinkingLevel": ("think", ""),
    "verboseLevel": ("verbose", ""),
    "reasoningLevel": ("reasoning", ""),
    "responseUsage": ("usage", ""),
    "groupActivation": ("activation", ""),
    "queueMode": ("queue", ""),
    "queueDebounceMs": ("queue", "debounce:"),
    "queueCap": ("queue", "cap:"),
    "queueDrop": ("queue", "drop:"),
}


def overrides_of(session: OldSession, policies: Policies, report: Report) -> Overrides:
    changes: dict[str, Any] = {}
    for command, arguments in _commands(session.entry):
        try:
            changes |= changes_for(COMMANDS[command], arguments, session.agent_id, policies)
        except BadValue:
            where = f"/{command} {arguments} in {session.key}"
            report.skip("settings that this gateway or its config does not offer", where)
    if session.entry.get("sendPolicy") == "deny":
        report.warn(
            f"Replies were switched off in {session.key}. "
            "Add a rule to session.sendPolicy to keep them off."
        )
    return Overrides(**changes)


def _commands(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for field, (command, option) in _COMMANDS.items():
        if value := text_in(entry, field):
            yield command, option + value
    # `auto` marks a fallback that OpenClaw took by itself.
    if (model := text_in(entry, "modelOverride")) and entry.get("modelOverrideSource") != "auto":
        provider = text_in(entry, "providerOverride")
        yield "model", f"{provider}/{model}" if provider else model
