"""The table of what models leak into their text, and what becomes of each leak.

`LeakFilter` applies it, outside code only. A new spelling is a new row, whose pattern must begin
at a match of `LEAK_START`, look no further than `UNDECIDED` waits, and fail `message.is_plain`.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

Action = Literal["think", "retract", "hide", "drop", "unwrap", "echo", "tag", "file"]
"""`think`: reasoning follows, up to `until`. `retract`: all before it was reasoning. `hide`: it
and all up to `until` are left out. `drop`: it is left out. `unwrap`: so too, if the model has
reasoned. `echo`: so too, at the answer's start. `tag`: a reply tag. `file`: a file to attach."""


class Leak(NamedTuple):
    action: Action
    pattern: str
    until: str = "(?!)"
    starts_line: bool = False
    """It could be prose, so it counts only at the start of a line."""


def _word_or_its_start(word: str) -> str:
    """Matches the first letter of `word`, or of as much of it as a stream has so far."""
    starts = "|".join(re.escape(word[1:size]) for size in range(1, len(word)))
    return rf"{word[0]}(?<!\w{word[0]})(?={re.escape(word[1:])}|(?:{starts})\Z)"


CONTEXT_LABEL = "Conversation info (untrusted metadata):"

LEAK_START = "|".join(
    [
        r"[<\[◁【\ue200]|\{(?=\s{0,8}(?:\"name|\"type|\"?[a-z]{0,3}\Z))",
        *map(_word_or_its_start, ["MEDIA:", "assistantfinal", CONTEXT_LABEL]),
    ]
)

UNDECIDED = re.compile(
    r"""(?: <\ ?/?\ ?(?:[a-z|｜][^<>\n]{0,230})?
          | <[|｜][^<>\n]{1,60}>[\w\ =.-]{0,80} | <start_of_turn>\w{0,4}
          | <(?=[^<>]{0,14}(?:tool|function|/s>))[^<>\n]{1,230}>\s{0,40}
          | \[\[?[^\[\]\n]{0,330}(?:\]\]?[\ \t]{0,40})?
          | ◁/?\w{0,5} | \{[^{}]{0,200} | M[EDIA]{0,4} | MEDIA:[^<\n]{0,1100}
          | C[^\n]{0,38} | a\w{0,12} | 【[^】\n]{0,130} )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
"""Text at the end of a stream that more text could turn into a leak, or into a longer one."""

LONGEST_END = 250
UNFINISHED_END = re.compile(r"(?:<[^<>\n]*+(?:>\w{0,5})?|[\[◁][/\w]{0,20}|\}\}?|\n`{0,3})\Z")
"""Text at the end of a stream that may be the beginning of an `until`."""


def _tag(names: str, slash: str = "") -> str:
    """An XML tag, with any namespace and attributes."""
    return rf"< ?{slash} ?(?:[\w-]{{1,12}}:)?(?:{names})(?: [^<>\n]{{0,160}})?>"


def _token(names: str) -> str:
    """A chat template's special token, between plain or full-width bars."""
    return rf"<[|｜](?:{names})[|｜]>"


_THINK = r"(?:longcat_)?think|thinking|thought|antthinking|think_never_used_\w{1,40}"
_THINK_ALONE = (
    "reasoning|thoughts|reflection|(?:reasoning_)?scratchpad|(?:inner|internal)_monologue"
    "|(?:thinking|thought)_process"
)
_FINAL = "final(?:_answer)?/?"
_CALL = (
    "(?:longcat_)?tool_?(?:calls?|use|code|results?|response)|use_mcp_tool"
    "|function_(?:calls?|results?|response)"
)
_PAYLOAD = r"(?=\s{0,40}[{\[<]| {0,8}\r?\n|\w|\Z)"
_DSML = r" ?[|｜]{1,2} ?DSML ?[|｜]{1,2} ?"
_QUOTE = r"[`\"']?"
_END_OF_THOUGHT = "|".join(
    [
        _tag(_THINK, "/"),
        _token("end_of_thought|end_thinking|/think(?:ing)?"),
        r"◁/think▷|\[/THINK\]|<channel\|>",
    ]
)
_START_OF_ANSWER = "|".join([_tag(_FINAL), r"<\|channel\|>final"])

TEMPLATE_TOKEN = _token(r"/?[\w▁.:-]{1,40}")

LEAKS = (
    # Reasoning
    Leak(
        "think",
        "|".join([_tag(_THINK), _token("begin_of_thought|start_thinking"), r"◁think▷"]),
        f"{_END_OF_THOUGHT}|{_START_OF_ANSWER}",
    ),
    Leak("think", r"(?-i:\[THINK\])|<\|channel>(?:thought)?", _END_OF_THOUGHT),
    Leak("think", r"<\|channel\|>analysis", rf"<\|end\|>|{_START_OF_ANSWER}"),
    Leak(
        "think",
        _tag(_THINK_ALONE),
        f"{_tag(_THINK_ALONE, '/')}|{_START_OF_ANSWER}",
        starts_line=True,
    ),
    Leak("think", _token("think(?:ing)?"), f"{_END_OF_THOUGHT}|{_token('content|end')}"),
    Leak("think", r"<(?:unused|ctrl)94>", r"<(?:unused|ctrl)95>"),
    Leak("retract", f"{_END_OF_THOUGHT}|assistantfinal"),
    # Wrappers of the answer
    Leak("drop", f"{_START_OF_ANSWER}|{_tag(_FINAL, '/')}|</?final(?=\\n|\\Z)"),
    Leak("unwrap", "</?(?:answer|response|output)>"),
    # Tool calls written as text
    Leak("hide", _tag(_CALL) + _PAYLOAD, _tag(_CALL, "/")),
    Leak("hide", r"<(?:\w{1,12}:)?invoke name=[^<>\n]{1,160}>", _tag("invoke", "/")),
    Leak("hide", r"<function(?:=| name=)[^<>\n]{1,160}>", "</function>"),
    Leak("hide", r"<function>(?=\s{0,40}[<{])", "</function>", starts_line=True),
    Leak("hide", rf"<{_DSML}[^<>\n]{{1,160}}>", rf"</{_DSML}(?!parameter)[\w-]{{1,80}}>"),
    Leak(
        "hide",
        _token(r"tool[_▁]calls?[_▁](?:section_)?(?:begin|start)|start_action|python_tag"),
        _token(r"tool[_▁]calls?[_▁](?:section_)?end|end_action|eo[mt]_id"),
    ),
    Leak("hide", r"<\|tool_call>|<start_function_call>", r"<tool_call\|>|<end_function_call>"),
    Leak("hide", r"<\|channel\|>commentary", _token("call|end")),
    Leak(
        "hide",
        r"(?-i:\[TOOL_(?:CALLS?|REQUEST|RESULTS?)\])(?! [a-z])",
        r"\[(?:/|END_)TOOL_(?:CALLS?|REQUEST|RESULTS?)\]",
    ),
    Leak(
        "hide",
        r'\{\s{0,8}(?:"type": ?"function",\s{0,8})?'
        r'"name": ?"[\w.-]{1,64}",\s{0,8}"(?:arguments|parameters)": ?\{',
        r"\}\}\n|\n\}",
        starts_line=True,
    ),
    Leak("drop", rf"(?<! ){_tag(_CALL + '|invoke', '/')}|</{_DSML}[\w-]{{1,80}}>"),
    Leak("drop", r"<parameter(?:=| name=)[^<>\n]{1,160}>|</parameter>"),
    Leak(
        "hide",
        r"\[Tool (?:Call: |Result for ID )[^\[\]\n]{1,200}\]",
        r"\n\n",
        starts_line=True,
    ),
    # The frames of a prompt, which models copy
    Leak(
        "echo",
        r"\[(?:[^\[\]\n]{1,160} )?\w{3} \d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)? [\w+-]{1,8}\] ?",
    ),
    Leak("drop", r"\[Current message - respond to this\]", starts_line=True),
    Leak("hide", re.escape(CONTEXT_LABEL), r"\n```(?=\n)", starts_line=True),
    Leak("hide", _tag("system[-_]reminder"), _tag("system[-_]reminder", "/"), starts_line=True),
    # Chat templates. A model that misses its stop token goes on to write the person's next turn.
    Leak("hide", r"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>)user"),
    Leak("hide", _token("user|observation")),
    Leak("drop", r"<(?:unused|ctrl)\d{1,4}>|<pad>|\[e~\["),
    Leak("drop", _token("start|im_start|start_header_id") + r"assistant(?: to=[\w.-]{1,60})?"),
    Leak("drop", r"(?:<start_of_turn>|<\|turn>)(?:model)?|<end_of_turn>|<turn\|>|<[be]os>"),
    Leak("drop", rf"{TEMPLATE_TOKEN}|(?-i:\[/?INST\])|(?<=[.!?\s])</s>(?=\s{{0,40}}\Z)"),
    # Citation markers
    Leak("hide", r"\ue200", r"\ue201"),
    Leak("hide", r"<grok:render [^<>\n]{1,160}>", "</grok:render>"),
    Leak("drop", r"【[\w:]{1,24}†[^】\n]{0,100}】"),
    # Reply tags, whole or with brackets missing
    Leak(
        "tag",
        r"\[\[? {0,8}/?(?:(?P<voice>audio_as_voice)|reply[_-]?to[ _-]?current"
        r"|reply_to(?:_message)?(?:_id)? {0,8}:(?P<id>[^\[\]\n]{0,300}(?=\])| ?[\w.-]{0,40})"
        r"|reply_to(?=\]\]))"
        r"(?!\w|\]\()(?: {0,8}[\]}]{1,2})?(?P<spaces>[ \t]{0,40})",
    ),
    # Files. An address is never fetched, and stays as a link.
    Leak("drop", r"MEDIA: {0,8}(?=https?://)"),
    Leak("file", rf"MEDIA: {{0,8}}{_QUOTE}(?:[/~]|\.\.?/|file:)[^<\n]{{1,1000}}"),
    Leak(
        "file",
        r"MEDIA:(?:[^\s<][^<\n]{0,1000}| {1,8}(?:[`\"'][^<\n]{1,1000}|[^\s<]{1,1000}))"
        rf"\.\w{{1,8}}{_QUOTE}(?=[ \t\r]{{0,8}}(?:[<\n]|\Z))",
        starts_line=True,
    ),
)


def leak_at(text: str, at: int, *, starts_line: bool) -> tuple[Leak, re.Match[str]] | None:
    """The first row of the table that matches at that index."""
    found = _any_leak(starts_line).match(text, at)
    return found and (LEAKS[int(str(found.lastgroup).removeprefix("row"))], found)


@cache
def _any_leak(starts_line: bool) -> re.Pattern[str]:
    rows = (
        f"(?P<row{number}>{leak.pattern})"
        for number, leak in enumerate(LEAKS)
        if starts_line or not leak.starts_line
    )
    return re.compile("|".join(rows), re.IGNORECASE)
