"""What counts as a word, for the search index and for a search alike.

SQLite's tokenizers cannot find a two-character word in a script that has no spaces, so text is cut
here, and the index only splits at ASCII spaces and punctuation.
"""

import re
import unicodedata
import zlib
from functools import lru_cache

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar, Khmer
    "\u1100-\u11ff\uac00-\ud7a3"  # Hangul, whose particles join their words
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"  # kana
    "\u3400-\u9fff\U00020000-\U000323af"  # Han
    "\u2600-\u27bf\U0001f000-\U0001faff"  # emoji
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Their vowel signs are not `\w`.
_RUN = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC}])+)")
_SLICE = re.compile(r".{1,2000}\S*", re.DOTALL)
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\ufe0f]")


@lru_cache(maxsize=16_384)
def fold_character(character: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", character).casefold())
    return unicodedata.normalize("NFC", bare)


def fold(text: str) -> str:
    """Without case, accents and differences of width."""
    if text.isascii():
        return text.lower()
    return "".join(map(fold_character, unicodedata.normalize("NFC", text)))


def words_in(folded: str) -> list[str]:
    """Whole words, and whole runs of an unspaced script."""
    return [run or word for run, word in _RUN.findall(folded)]


def terms_in(folded: str) -> set[str]:
    """Whole words, and each character and pair of characters of an unspaced script."""
    terms = set()
    for run, word in _RUN.findall(folded):
        if word:
            terms.add(word)
        else:
            terms.update(run, map(str.__add__, run, run[1:]))
    return terms


def session_term(session_key: str) -> str:
    """Narrows a search to a session. No word holds its first character."""
    return f"§{zlib.crc32(session_key.encode()):x}"


def indexed_text(session_key: str, content: str) -> str:
    if not content.isascii():
        # In slices, since one long call on this thread would keep the GIL from the event loop.
        terms = {term for part in _SLICE.finditer(content) for term in terms_in(fold(part[0]))}
        content = " ".join(terms)
    return f"{session_term(session_key)} {content}"
