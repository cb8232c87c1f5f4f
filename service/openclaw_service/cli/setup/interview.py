"""Getting an answer: from an option, else from the person, else from a default."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import typer

from openclaw_service.cli.output import note, say
from openclaw_store import GatewayError, InvalidRequest

T = TypeVar("T")


class Interview:
    """An option answers once. After a failed check, the last answer is only the default."""

    def __init__(self, options: Mapping[str, str], *, asking: bool) -> None:
        self.asking = asking
        self.given = {name: value.strip() for name, value in options.items()}
        self._last: dict[str, str] = {}

    def knows(self, option: str) -> bool:
        return option in self.given or option in self._last

    def text(self, option: str, question: str, default: str | None = None) -> str:
        return self._answer(option, default, lambda usual: typer.prompt(question, usual))

    def choice(self, option: str, question: str, labels: Mapping[str, str], default: str) -> str:
        by_number = {str(number): name for number, name in enumerate(labels, 1)}

        def ask(usual: str | None) -> str:
            say(f"\n{question}")
            for number, name in by_number.items():
                say(f"  {number}  {labels[name]}")
            suggested = next(number for number, name in by_number.items() if name == usual)
            while True:
                typed = str(typer.prompt("Choose", suggested)).strip().lower()
                if (name := by_number.get(typed, typed)) in labels:
                    return name
                note(f"Type a number from 1 to {len(labels)}.")

        before = self._last.get(option)
        chosen = self._answer(option, default, ask)
        if before not in (None, chosen):
            self._last = {option: chosen}  # One provider's key must not go to another.
        return chosen

    def secret(
        self, option: str, name: str, variables: Sequence[str], *, hint: str, needed: bool = True
    ) -> str:
        """Never shown. One that is in the environment is offered first."""
        variable = next((each for each in variables if os.environ.get(each, "").strip()), None)
        found = os.environ[variable] if variable else None

        def ask(usual: str | None) -> str:
            if option in self._last:
                question = f"The {name} (hidden; Enter keeps it)"
            elif found and self.confirm(f"Use the {name} in {variable}?", default=True):
                return found
            else:
                say(hint)
                question, usual = f"Paste the {name} (hidden)", None if needed else ""
            # From a pipe nothing is echoed, and hiding would read the terminal in its place.
            hidden = sys.stdin.isatty()
            return str(typer.prompt(question, usual, hide_input=hidden, show_default=False))

        return self._answer(option, found or (None if needed else ""), ask)

    def confirm(self, question: str, *, default: bool) -> bool:
        return typer.confirm(question, default) if self.asking else default

    def until_it_works(self, step: Callable[[], T]) -> T:
        while True:
            try:
                return step()
            except GatewayError as error:
                if not self.asking:
                    raise
                note(f"That did not work: {error}\nTry again, or press Ctrl-C to give up.")

    def _answer(self, option: str, default: str | None, ask: Callable[[str | None], str]) -> str:
        if option in self.given:
            answer = self.given.pop(option)
        elif self.asking:
            answer = ask(self._last.get(option, default))
        elif default is None:
            raise InvalidRequest(f"--{option} has no default. Give it, or leave out --yes.")
        else:
            answer = default
        self._last[option] = answer.strip()
        return self._last[option]
