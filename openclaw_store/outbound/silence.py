"""`NO_REPLY` and `HEARTBEAT_OK`, the tokens with which a model says nothing."""

import re

from openclaw_store.outbound.filters import LeakFilter, StreamFilter

SILENT_TOKEN = "NO_REPLY"
HEARTBEAT_TOKEN = "HEARTBEAT_OK"
LONGEST_ALL_CLEAR = 300
"""So much text beside `HEARTBEAT_OK` is taken to say only that all is well, as in OpenClaw."""

_AS_JSON = f'{{"ACTION":"{SILENT_TOKEN}"}}'
_STARTS = [SILENT_TOKEN[:size] for size in range(len(SILENT_TOKEN) - 1, 0, -1)]
_PUNCTUATION = r"[\s!-/:-@\[-`{-~¡«»¿\u200b-\u2027\u2030-\u205e\u3001-\u3011\ufeff！（），．：；？]"
_TOKENS = rf"{_PUNCTUATION}*+(?:{SILENT_TOKEN}{_PUNCTUATION}*+)"

_ONLY_TOKENS = re.compile(rf"{_TOKENS}++", re.I)
_ONLY_TOKENS_SO_FAR = re.compile(rf"{_TOKENS}*+(?:{'|'.join(_STARTS)})?", re.I)
_GLUED = re.compile(rf"\s*+(?:{SILENT_TOKEN}\s*+)*{SILENT_TOKEN}(?=[^\W_])", re.I)

# These two read the text backwards. Searching forwards for a match at the end is quadratic.
_NEKOT = SILENT_TOKEN[::-1]
_TRAILING = re.compile(rf"(?:\s*+(?:\**+{_NEKOT}\*++|{_NEKOT}(?=\s)))*+", re.I)
_TRAILING_SO_FAR = re.compile(
    rf"(?:(?:{'|'.join(_STARTS)[::-1]})(?=[\s*]))?\**+{_TRAILING.pattern}", re.I
)


class SilenceFilter(StreamFilter):
    """Takes the token out, and holds back whatever could still become it."""

    def __init__(self) -> None:
        super().__init__()
        self._speaking = False
        self.silent = False
        """The whole text was the token."""

    def _scan(self, text: str, last: bool) -> tuple[str, int]:
        start = 1
        if not self._speaking:
            if not last and _could_be_only_token(text):
                return "", start
            if _is_only_token(text):
                self.silent = True
                return "", len(text)
            self._speaking = True
            if glued := _GLUED.match(text):
                start = glued.end()
        tail = (_TRAILING if last else _TRAILING_SO_FAR).match(text[start - 1 :][::-1])
        end = max(start, len(text) - (tail.end() if tail else 0))
        # Whitespace goes on at once, since it may finish a block.
        end = len(text) - len(text[end:].lstrip())
        return text[start:end], end


def _squeezed(text: str) -> str:
    return "".join(text.split()).upper()


def _is_only_token(text: str) -> bool:
    if SILENT_TOKEN not in text.upper():
        return False
    return bool(_ONLY_TOKENS.fullmatch(text)) or _squeezed(text) == _AS_JSON


def _could_be_only_token(text: str) -> bool:
    return bool(_ONLY_TOKENS_SO_FAR.fullmatch(text)) or _AS_JSON.startswith(_squeezed(text))


def without_heartbeat(text: str) -> str:
    """An internal turn's answer without `HEARTBEAT_OK` at its ends; empty if little is left."""
    if HEARTBEAT_TOKEN not in text:
        return text
    token = rf"(?:<\w+>|[*_`~\"]){{0,4}}{HEARTBEAT_TOKEN}(?![^\W_])(?:</\w+>|[^\w\s]|_){{0,6}}"
    rest = re.sub(rf"\A\W{{0,4}}?{token}|{token}(?: [^\w\s]{{1,4}})?\Z", "", text).strip()
    return text if rest == text.strip() else rest if len(rest) > LONGEST_ALL_CLEAR else ""


def visible_text(text: str) -> str:
    """What is to be passed on of an internal turn's whole answer."""
    answer = SilenceFilter().feed(LeakFilter([]).feed(text, last=True), last=True)
    return without_heartbeat(trimmed(answer))


def trimmed(text: str) -> str:
    """Without the space around it, apart from the indentation of a first line of code."""
    bare = text.strip()
    indent = text[: len(text) - len(text.lstrip())].rpartition("\n")[2]
    return indent + bare if bare and indent.startswith(("    ", "\t")) else bare
