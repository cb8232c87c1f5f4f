"""A pasted table is in no message's text, only in its blocks."""

from collections.abc import Iterator


def tables_in(node: object) -> Iterator[str]:
    """Each `table` block at any depth, as Markdown."""
    match node:
        case {"type": "table" | "data_table", "rows": [[*head], *rows]}:
            lines = [head, ["---"] * len(head), *rows]
            yield "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from tables_in(child)


def _cell(node: object) -> str:
    return " ".join(_words(node).split()).replace("|", r"\|")


def _words(node: object) -> str:
    match node:
        case {"type": "rich_text" | "rich_text_list", "elements": [*lines]}:
            return " ".join(map(_words, lines))
        case {"elements": [*runs]}:
            return "".join(map(_words, runs))
        case {"url": url, "text": label}:
            return f"[{label}]({url})"
        case {"user_id": user}:
            return f"<@{user}>"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"text": shown} | {"url": shown} | {"value": shown} | str(shown):
            return str(shown)
    return ""
