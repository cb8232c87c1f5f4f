"""Discord's Markdown, which takes any two stars for a style."""

from openclaw_store.outbound.markup import MarkdownDialect, Marks


class DiscordDialect(MarkdownDialect):
    def might_misread(self, text: str) -> bool:
        return text.count("*") > 1 or ("<" in text and "|" in text)

    def escape(self, text: str, marks: Marks = ()) -> str:
        return text.replace("*", "\\*") if marks and marks[-1].kind == "formula" else text
