"""What a text asks for: a command, or an answer, perhaps with directives of its own."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

from openclaw_store.config import Policies
from openclaw_store.config.policy import NO_OVERRIDES, Overrides
from openclaw_store.inbound import directives
from openclaw_store.inbound.catalogue import BY_ANY_NAME, COMMANDS
from openclaw_store.inbound.directives import Directive
from openclaw_store.inbound.settings import BadValue, NewValues, changes_for
from openclaw_store.inbound.stop_words import is_stop_request
from openclaw_store.values.access import AccessDecision
from openclaw_store.values.inbound import ChatType

_COMMAND = re.compile(r"/([A-Za-z]+)(?::|\s|\Z)")


class Command(NamedTuple):
    name: str
    """Its name in `COMMANDS`, whichever alias was typed."""
    args: str = ""
    authorised: bool = True
    bare: bool = False
    """A stop word with no slash. It is ordinary text while nothing runs or waits."""
    more: tuple[tuple[str, str], ...] = ()
    """The names and arguments of further directives in the same message."""
    refusal: BadValue | None = None
    """If set, all that the command does is to give this hint."""
    pasted: str = ""
    """The rest of its prompt, from a paste or a forward. No directive in it is obeyed."""


class Intent(NamedTuple):
    text: str
    """Without the directives in `overrides`."""
    overrides: Overrides = NO_OVERRIDES


class Interpreter(NamedTuple):
    """Reads one sender's text, in the light of what they are allowed."""

    access: AccessDecision
    chat_type: ChatType
    agent_id: str
    policies: Policies

    def may_use(self, name: str) -> bool:
        return COMMANDS[name].allows(self.access, self.chat_type)

    def command(self, text: str) -> Command | None:
        if (match := _COMMAND.match(text)) and (spec := BY_ANY_NAME.get(match[1].lower())):
            if spec.directive:
                return self._directive_command(text)
            args = text[match.end() :].strip()
            # "/help me write a poem" is a request, but a stop is never to be missed.
            if not args or spec.arguments or spec.setting or spec.name == "stop":
                return Command(spec.name, args, self.may_use(spec.name))
        for trigger in self.policies.config.session.reset_triggers:
            head, rest = text[: len(trigger)], text[len(trigger) :]
            if head.lower() == trigger.lower() and not rest[:1].strip():
                return Command("new", rest.strip(), self.may_use("new"))
        addressed = self.chat_type == "direct" or self.access.mentioned
        if addressed and is_stop_request(text) and self.may_use("stop"):
            return Command("stop", bare=True)
        return None

    def prompt(self, text: str) -> Intent:
        """Take out the directives that are allowed and well formed. The rest is only text."""
        if "/" not in text:
            return Intent(text)
        obeyed = []
        changes: dict[str, Any] = {}
        for directive in directives.find(text):
            with suppress(BadValue):
                if self.may_use(directive.spec.name) and (found := self._changes(directive)):
                    obeyed.append(directive)
                    changes.update(found)
        if not obeyed:
            return Intent(text)
        unset = tuple(name for name, value in changes.items() if value is None)
        return Intent(directives.remove(text, obeyed), Overrides(**changes, unset=unset))

    def _directive_command(self, text: str) -> Command | None:
        """Directives alone are a command. So is a bad one ahead of other text: it earns a hint."""
        found = directives.find(text)
        if directives.remove(text, found):
            found = found[:1]
            if not self.may_use(found[0].spec.name) or not self._is_bad(found[0]):
                return None
        for directive in found:
            if not self.may_use(directive.spec.name):
                return Command(directive.spec.name, authorised=False)
        first, *more = ((directive.spec.name, directive.args) for directive in found)
        return Command(*first, more=tuple(more))

    def _changes(self, directive: Directive) -> NewValues:
        return changes_for(directive.spec, directive.args, self.agent_id, self.policies)

    def _is_bad(self, directive: Directive) -> bool:
        try:
            self._changes(directive)
        except BadValue:
            return True
        return False
