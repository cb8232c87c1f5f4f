"""Finding directives such as `/think high` in text, and taking them out."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from openclaw_store.inbound.catalogue import BY_ANY_NAME, Spec
from openclaw_store.inbound.framing import HISTORY_MARKER
from openclaw_store.inbound.settings import QUEUE_WORDS

_MOST_DIRECTIVES = 20
_SPACE = r"[ \t\u00a0\u3000]"  # Keyboards also type a no-break and an ideographic one.
_NAMES = "|".join(name for name, spec in BY_ANY_NAME.items() if spec.directive)
_QUEUE_TOKEN = rf"(?:(?:debounce|cap|drop)[:=]\S*|{'|'.join(map(re.escape, QUEUE_WORDS))})(?!\S)"
_DIRECTIVE = re.compile(
    rf"""
    ```.*?(?:```|\Z) | `[^`\n]*`    # code is quoted, not obeyed
    | ^>>>.* | ^>[^\n]*             # so is a quotation
    | {re.escape(HISTORY_MARKER)}.*  # and a pasted prompt, to its end
    | (?<!\S)/(?P<name>(?a:{_NAMES}))(?![^\s:])
      (?:(?::{_SPACE}*+|{_SPACE}++)
         (?P<args>{_QUEUE_TOKEN}(?:{_SPACE}++{_QUEUE_TOKEN})*+ | (?!/)\S+)
       | :)?
    """,
    re.IGNORECASE | re.DOTALL | re.MULTILINE | re.VERBOSE,
)


class Directive(NamedTuple):
    spec: Spec
    args: str
    text: str
    start: int


def find(text: str) -> list[Directive]:
    """Everything that has a directive's form, whether or not its value is a good one."""
    matches = (match for match in _DIRECTIVE.finditer(text) if match["name"])
    return [_directive(match) for match in islice(matches, _MOST_DIRECTIVES)]


def remove(text: str, directives: Iterable[Directive]) -> str:
    """`text` without them. Its other lines and their indentation stay as they were."""
    pieces, position = [], 0
    for directive in directives:
        pieces.append(text[position : directive.start])
        position = directive.start + len(directive.text)
        if text.startswith((" ", "\t"), position):
            position += 1
    return "".join([*pieces, text[position:]]).lstrip("\r\n").rstrip()


def _directive(match: re.Match[str]) -> Directive:
    spec, args, end = BY_ANY_NAME[match["name"].lower()], match["args"] or "", match.end()
    if args and spec.name != "queue":
        word = args.split(maxsplit=1)[0]
        args, end = word.rstrip(",.;:!?") or word, match.start("args") + len(word)
    return Directive(spec, args, match.string[match.start() : end], match.start())
