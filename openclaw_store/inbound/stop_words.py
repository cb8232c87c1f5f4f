"""Whole messages that ask the agent to stop."""

import unicodedata

_ENGLISH = (
    "stop, esc, abort, exit, interrupt, halt, please stop, stop please, stop openclaw, "
    "openclaw stop, stop action, stop current action, stop run, stop current run, stop agent, "
    "stop the agent, stop doing anything, stop don't do anything, stop dont do anything, "
    "stop do not do anything, do not do that"
)
_OTHER_LANGUAGES = (
    "detente, deten, detén, arrete, arrête, pare, stopp, anhalten, aufhören, hoer auf, "
    "停止, 停下来, 暂停, やめて, 止めて, रुको, توقف, стоп, остановись, останови, остановить, "
    "прекрати, 중지, 중단, 멈춰"
)
_TRIGGERS = frozenset(f"/stop, {_ENGLISH}, {_OTHER_LANGUAGES}".split(", "))

_APOSTROPHES = str.maketrans("’‘`ʼ", "''''")
_LONGEST = 200
"""Room for any trigger, however many spaces and exclamation marks come with it."""


def is_stop_request(text: str) -> bool:
    if len(text) > _LONGEST:
        return False
    if not text.isascii() or "`" in text:
        text = unicodedata.normalize("NFC", text).translate(_APOSTROPHES)
    words = " ".join(text.lower().split())
    while words and unicodedata.category(words[-1])[0] in "PZ":
        words = words[:-1]
    return words in _TRIGGERS
