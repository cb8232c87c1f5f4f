"""The catalogue of notices: every sentence that the gateway itself says in a chat.

Each language is a TOML file in this folder, read when its first notice is needed. A notice has one
wording, or one for `anyone` and a franker one for an `owner`.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def wording(name: str, locale: str = "en", *, to_owner: bool = False) -> str:
    wordings = catalogue(locale)[name]
    return wordings.get("owner" if to_owner else "anyone") or wordings["anyone"]


def filled(text: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda found: str(values[found[1]]), text)


@cache
def catalogue(locale: str) -> Mapping[str, Mapping[str, str]]:
    """The wordings of each notice, by who reads them."""
    import tomllib

    entries = tomllib.loads((_FOLDER / f"{locale}.toml").read_text("utf-8"))
    return {
        name: {"anyone": entry} if isinstance(entry, str) else entry
        for name, entry in entries.items()
    }


def placeholders(name: str, locale: str = "en") -> set[str]:
    return set(_PLACEHOLDER.findall(" ".join(catalogue(locale)[name].values())))


def check_rewordings(reworded: dict[str, str | bool]) -> dict[str, str | bool]:
    """Raises `ValueError` for a name or a placeholder that the catalogue does not have."""
    for name, text in reworded.items():
        if name not in catalogue("en"):
            from difflib import get_close_matches

            close = get_close_matches(name, catalogue("en"), 1)
            cure = f"did you mean {close[0]}?" if close else f"{_FOLDER / 'en.toml'} lists them"
            raise ValueError(f"has no notice called {name}; {cure}")
        known = placeholders(name)
        if unknown := set(_PLACEHOLDER.findall(str(text))) - known:
            offered = ", ".join(f"{{{each}}}" for each in sorted(known)) or "none"
            raise ValueError(f"{name} has no placeholder {{{min(unknown)}}}; it has {offered}")
    return reworded
