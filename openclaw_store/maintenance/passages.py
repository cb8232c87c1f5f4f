"""Recognising a person's text where someone else repeats it word for word."""

import re
from collections import defaultdict
from collections.abc import Iterator

from openclaw_store.clock import Millis

GAP = "[erased]"

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana, Han
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n\u3002\uff01\uff1f]")

# How many words in a row are no coincidence. A character of an unspaced script is half of one.
_ANY_WORDS = 8
_SENTENCE_WORDS = 6
_MESSAGE_WORDS = 4
_MESSAGE_LETTERS = 20

Passage = tuple[str, ...]


class Passages:
    """What a person wrote: each long run of words, each long sentence, each message of some length.

    Single words and short phrases are left out, since everyone uses the same ones.
    """

    def __init__(self) -> None:
        self._first_written: defaultdict[int, dict[Passage, Millis]] = defaultdict(dict)
        """By their number of words."""
        self._written_before: set[Passage] = set()

    def add(self, text: str, at: Millis) -> None:
        for passage in _passages_in(text):
            if passage not in self._written_before:
                known = self._first_written[len(passage)]
                known[passage] = min(at, known.get(passage, at))

    def cut(self, text: str, at: Millis) -> str:
        """The text without them. Give texts in order: what another wrote first is not theirs."""
        words, repeated = _words_in(text), set[int]()
        for length, known in self._first_written.items():
            if known.keys().isdisjoint(_runs_of(words, length)):
                continue
            for start, passage in enumerate(_runs_of(words, length)):
                if known.get(passage, at) > at:
                    del known[passage]
                    self._written_before.add(passage)
                elif passage in known:
                    repeated.update(range(start, start + length))
        if not repeated:
            return text
        pieces, kept_from = [], 0
        for number, word in enumerate(_WORD.finditer(text)):
            if number in repeated:
                if number - 1 not in repeated:
                    pieces += [text[kept_from : word.start()], GAP]
                kept_from = word.end()
        return "".join([*pieces, text[kept_from:]])


def _passages_in(text: str) -> Iterator[Passage]:
    words = _words_in(text)
    unspaced = 2 * sum(len(word) == 1 and not word.isascii() for word in words) > len(words)
    scale = 2 if unspaced else 1
    if len(words) >= _ANY_WORDS * scale:
        yield from _runs_of(words, _ANY_WORDS * scale)
    elif len(words) >= _MESSAGE_WORDS * scale or _is_distinctive("".join(words)):
        yield words
    for sentence in map(_words_in, _SENTENCE_END.split(text)):
        if _SENTENCE_WORDS * scale <= len(sentence) < _ANY_WORDS * scale:
            yield sentence


def _is_distinctive(letters: str) -> bool:
    """Long, or like a phone number or a code."""
    return len(letters) >= _MESSAGE_LETTERS or (len(letters) >= 6 and not letters.isalpha())


def _words_in(text: str) -> Passage:
    return tuple(map(str.casefold, _WORD.findall(text)))


def _runs_of(words: Passage, length: int) -> Iterator[Passage]:
    return zip(*(words[start:] for start in range(length)), strict=False)
