"""markdown-it, set up for chat: it drops no text, and takes linear time on any input."""

import re
from unicodedata import east_asian_width

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

MAX_DEPTH = 16
"""Of quotes, lists and their items. Deeper markers are text; markdown-it would drop the lines."""

URL = re.compile(r"https?://[^\s<>\[\]`*]*[^\s<>\[\]`*_~.,:;!?'\")]")
LANGUAGE = re.compile(r"[\w+#.-]{1,32}")

_TARGET = re.compile(r"(?:https?://|mailto:)\S+", re.IGNORECASE)
# A quick look ahead, since markdown-it's own is slow on a run of brackets.
_LIKELY_LINK = re.compile(r"!?\[(?:[^\[\]\\]++|\\.|\[[^\[\]]*+\])*+\]\(\s*+<?\w+:", re.DOTALL)
_SYNTAX = re.compile(r"[*_~`\[\]!<&\\:|](?<![!:](?!\[|//))")
_ANGLED = re.compile(
    r"<(?:(?P<labelled>(?P<target>(?:https?://|mailto:)[^\s<>|]+)\|(?P<label>[^<>\n]+))"
    r"|(?P<autolink>https?://[^\s<>]+)"
    r"|(?P<mention>[@#][A-Z0-9]+(?:\|[\w .-]+)?)"
    r"|(?P<unit>[^\s<>@`*]+@[\w.-]+|a?:\w+:\d+))>"
)
_NOT_EMPHASIS = re.compile(
    r"""(?x)
    (?<=[a-zA-Z0-9)\]%²³Α-ω])\*(?=[a-zA-Z0-9(\[√Α-ω]|[-.$]\d)  # products: 2*3, (a+1)*(b+2)
    | (?<=\d)\*\*(?=\d)                                       # 2**10
    | (?<=\()\*(?=\)) | (?<=/)\*+(?=/|\.\w) | (?<=-)\*+(?=-)    # COUNT(*), src/**/*.py, 010-****-1
    | (?<=[a-zA-Z0-9])_+(?=[a-zA-Z0-9])                        # snake_case
    | (?<=\w[./])__[a-z]++__ | __[a-z]++__(?=\(|[./][a-z])     # __init__.py
    | \*{7,} | _{7,} | ~{7,}
    """
)
_POWER = re.compile(r"(?<=[a-zA-Z0-9)\]])\*\*(?=-?\d|\(|[a-z]\b)")
"""As in `x**2`. It may end bold text, but starts none."""
_SPOILER = re.compile(
    r"(?<![a-zA-Z0-9|])\|\|(?![\s|])(?:[^|`\\]|\\[^|`]|\|(?!\|)|(`++)[^`]++\1(?!`))++(?<!\s)\|\|"
    r"(?![a-zA-Z0-9])"
)
# Most bold text and most links hold no other syntax, and need none of markdown-it's searching.
_SIMPLE_BOLD = re.compile(r"(?<!\S)\*\*([^\W_](?:[ ,.'-]*+[^\W_]++)*+)\*\*(?=[\s,.:]|$)")
_SIMPLE_LINK = re.compile(r"\[((?:[^\W_]++|[ ,.'-])++)\]\((https?://[\w./#?=%+~:@-]++)\)")
_WINDOWS_PATH = re.compile(r"(?<=\b[A-Za-z]:)\\(?!\\)[^\s`*\[\]]*(?<!_)")
_NOT_A_QUOTE = re.compile(r">[=$\d]|>>> ")
"""A comparison, or Python's prompt."""
_CODE_OR_BREAK = re.compile(r"(`[^`]*+`)|(?<=.)<br ?/?>(?=.)", re.IGNORECASE)


def parse_blocks(source: str) -> list[Token]:
    """Block tokens, whose `inline` tokens are not parsed yet. A table is a single token."""
    tokens: list[Token] = []
    _PARSER.block.parse(source, _PARSER, {}, tokens)
    return tokens


def parse_inline(source: str) -> list[Token]:
    """Inline tokens. Those that are not text or a style have their end in `source` as `map[1]`."""
    if not _SYNTAX.search(source):
        return [Token("text", "", 0, content=source)]
    return _PARSER.inline.parse(source, _PARSER, {}, [])


def _inline(state: StateInline, silent: bool) -> bool:
    """Go straight to the one rule that can match here; markdown-it would try each in turn."""
    start = state.pos
    rule = _INLINE_RULES.get(state.src[start])
    if rule and rule(state, silent):
        return True
    syntax = _SYNTAX.search(state.src, start + 1, state.posMax)
    return _text(state, silent, syntax.start() if syntax else state.posMax)


def _text(state: StateInline, silent: bool, end: int) -> bool:
    if not silent:
        state.append_pending(state.src[state.pos : end])
    state.pos = end
    return True


def _located(rule: RuleFuncInlineType) -> RuleFuncInlineType:
    """Note where in the source the rule matched, on the last token that it made."""

    def locate(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].map = [start, state.pos]
        return matched

    return locate


def _emphasis(state: StateInline, silent: bool) -> bool:
    if literal := _NOT_EMPHASIS.match(state.src, state.pos, state.posMax):
        return _text(state, silent, literal.end())
    if not silent and (bold := _SIMPLE_BOLD.match(state.src, state.pos, state.posMax)):
        return _enclosed(state, bold, "strong", "strong", "**")
    if state.src[state.pos] == "~":
        return rules_inline.strikethrough.tokenize(state, silent)
    start = state.pos
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if _POWER.match(state.src, start):
        for delimiter in state.delimiters[-2:]:
            delimiter.open = False
    elif state.src.startswith("**", start):
        _allow_without_spaces(state, start)
    return True


def _enclosed(state: StateInline, found: re.Match[str], name: str, tag: str, markup: str) -> bool:
    """Tokens for a match whose first group is plain text, and whose second is a link's target."""
    if state.pending:
        state.pushPending()
    attrs = {"href": found[2]} if found.lastindex == 2 else {}
    state.tokens += (
        Token(f"{name}_open", tag, 1, attrs, markup=markup),
        Token("text", "", 0, content=found[1]),
        Token(f"{name}_close", tag, -1, markup=markup),
    )
    state.pos = found.end()
    return True


def _spoiler(state: StateInline, silent: bool) -> bool:
    found = _SPOILER.match(state.src, state.pos, state.posMax)
    if not found or silent:
        return False
    end, state.pos, state.posMax = state.posMax, found.start() + 2, found.end() - 2
    state.push("spoiler_open", "spoiler", 1).markup = "||"
    state.md.inline.tokenize(state)
    state.push("spoiler_close", "spoiler", -1).markup = "||"
    state.pos, state.posMax = found.end(), end
    return True


def _allow_without_spaces(state: StateInline, start: int) -> None:
    """Bold that starts or ends in punctuation needs a space beside it, which CJK text lacks."""
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if not before.isspace() and not after.isspace() and any(map(_is_wide, (before, after))):
        for delimiter in state.delimiters[start - state.pos :]:
            delimiter.open = delimiter.close = True


def _is_wide(char: str) -> bool:
    return east_asian_width(char) in "WF"


def _escape(state: StateInline, silent: bool) -> bool:
    if path := _WINDOWS_PATH.match(state.src, state.pos, state.posMax):
        return _text(state, silent, path.end())
    return _escaped_character(state, silent)


def _link(state: StateInline, silent: bool) -> bool:
    """An image becomes a link to it, so that no client fetches it unasked."""
    start = state.pos
    if not silent and (simple := _SIMPLE_LINK.match(state.src, start, state.posMax)):
        return _enclosed(state, simple, "link", "a", "")
    if not _LIKELY_LINK.match(state.src, start, state.posMax):
        return False
    if state.src[start] == "!":
        state.pos += 1
    if rules_inline.link(state, silent):
        return True
    state.pos = start
    return False


def _angled(state: StateInline, silent: bool) -> bool:
    found = _ANGLED.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        token = state.push(str(found.lastgroup), "", 0)
        token.content, token.meta = found[0], found.groupdict()
    state.pos = found.end()
    return True


def _bare_url(state: StateInline, silent: bool) -> bool:
    """Nothing in an address is Markdown. The scheme has been taken as text by now."""
    scheme = "https" if state.src.endswith("s", 0, state.pos) else "http"
    found = URL.match(state.src, max(state.pos - len(scheme), 0), state.posMax)
    if not found or silent or not state.pending.endswith(scheme):
        return False
    state.pending = state.pending.removesuffix(scheme)
    state.push("unit", "", 0).content = found[0]
    state.pos = found.end()
    return True


_escaped_character = _located(rules_inline.escape)

_INLINE_RULES: dict[str, RuleFuncInlineType] = {
    **dict.fromkeys("*_~", _emphasis),
    "`": _located(rules_inline.backtick),
    **dict.fromkeys("[!", _located(_link)),
    "|": _spoiler,
    "<": _located(_angled),
    ":": _located(_bare_url),
    "&": _located(rules_inline.entity),
    "\\": _escape,
}


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A quote ends with its markers, as in chat. Looking further takes quadratic time."""
    if state.level >= MAX_DEPTH or not _is_quoted(state, start):
        return False
    if silent:
        return True
    last = start + 1
    while last < end and _continues(state, last) and _is_quoted(state, last):
        last += 1
    line_max, state.lineMax = state.lineMax, last
    rules_block.blockquote(state, start, last, False)
    state.lineMax = line_max
    return True


def _is_quoted(state: StateBlock, line: int) -> bool:
    marked = rules_block.blockquote(state, line, line + 1, True)
    return marked and not _NOT_A_QUOTE.match(state.src, state.bMarks[line] + state.tShift[line])


def _list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    return (silent or state.level < MAX_DEPTH) and rules_block.list_block(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Keep each row's own cells; markdown-it drops extra ones and makes up missing ones."""
    if not rules_block.table(state, start, end, True):
        return False
    if silent:
        return True
    last = start + 2
    while last < end and _continues(state, last) and "|" in getLine(state, last):
        last += 1
    lines = [getLine(state, line).strip() for line in range(start, last)]
    token = state.push("table", "table", 0)
    token.map = [start, last]
    token.content = "\n".join(lines)
    token.meta = {"rows": [_cells(line) for line in lines]}
    state.line = last
    return True


def _cells(line: str) -> list[str]:
    cells = [_on_one_line(cell.strip()) for cell in escapedSplit(line.removeprefix("|"))]
    return cells if cells[-1] else cells[:-1]


def _on_one_line(cell: str) -> str:
    """A cell cannot hold a line break, so models write `<br>`."""
    return _CODE_OR_BREAK.sub(lambda found: found[1] or " ", cell)


def _continues(state: StateBlock, line: int) -> bool:
    return state.sCount[line] >= state.blkIndent


class _ChatMarkdown(MarkdownIt):
    def normalizeLink(self, url: str) -> str:
        return url.replace(" ", "%20")

    def validateLink(self, url: str) -> bool:
        """Anything else, such as `handlers[0](event)` or a relative path, stays as written."""
        return bool(_TARGET.fullmatch(url))


def _build() -> MarkdownIt:
    parser = _ChatMarkdown("zero", {"maxNesting": MAX_DEPTH + 4})
    parser.enable(["table", "code", "fence", "blockquote", "hr", "list", "heading"])
    parser.inline.ruler2.enable(["strikethrough", "emphasis"])
    parser.inline.ruler.at("text", _inline)
    blocks = parser.block.ruler
    blocks.at("table", _table, {"alt": ["paragraph"]})
    blocks.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    blocks.at("list", _list, {"alt": ["paragraph", "blockquote"]})
    parser.parse("text")  # It compiles its rules at first use, which is not safe on two threads.
    return parser


_PARSER = _build()
