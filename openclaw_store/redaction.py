"""Keeps secrets out of logs and rows: those that were configured, and any that look like one."""

import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

MASK = "[redacted]"

_SHORTEST_SECRET = 6
"""Anything shorter is a placeholder, such as "none", and masking it would garble plain words."""

# Each shape starts at a fixed mark and never backtracks, which keeps the work linear.
_TOKEN_SHAPES = re.compile(
    r"""
      (?<![0-9])[0-9]{5,16}+(?::|%3[Aa])[\w-]{30,}+          # Telegram
    | \b(?:sk-|xox[a-z]-|xapp-|syt_|gh[pousr]_|github_pat_)[\w-]{16,}+
    | \b(?:AIza|EAA)[\w-]{35,}+                              # Google, Meta
    | (?P<scheme>\b[Bb]earer[ ]{1,4}+)(?![a-z]{1,15}+\b(?![-.~+/=]\w))[\w.~+/=-]{6,}+
    | (?P<user>://[^\s/:@]*+:)[^\s/@]++(?:@[^\s/@]++(?=@))*+(?=@)
    """,
    re.VERBOSE | re.ASCII,
)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.add(*secrets)

    def add(self, *secrets: str) -> None:
        forms = {
            form
            for secret in secrets
            if len(secret) >= _SHORTEST_SECRET
            for form in (secret, quote(secret), quote(secret, safe=""), quote_plus(secret))
        }
        # Longest first, so that a secret which holds another leaves no remainder.
        self._secrets = sorted(forms.union(self._secrets), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return _TOKEN_SHAPES.sub(_masked, text)


def _masked(match: re.Match[str]) -> str:
    return (match["scheme"] or match["user"] or "") + MASK
