"""Slack's mrkdwn."""

from openclaw_store.outbound.markup import Chunk, EscapedDialect, Mark, MarkerDialect, Marks, Piece


class SlackDialect(MarkerDialect, EscapedDialect):
    """Style markers, with links, mentions and three escaped characters."""

    def unstyled(self, text: str) -> Chunk:
        escaped = self.escape(text)
        return Chunk(text, None if escaped == text else escaped)

    def shown(self, marks: Marks) -> Marks:
        for index, mark in enumerate(marks):
            if mark.kind == "link":
                return marks[: index + 1]
        return super().shown(marks)

    def wrap(self, mark: Mark, body: str, piece: Piece) -> str:
        if mark.kind == "mention" and piece.holds(mark):
            return mark.detail
        if mark.kind == "link" and piece.holds(mark):
            target = self.escape(mark.detail).replace("|", "%7C")
            label = self.label(mark, body).replace("\n", " ")
            return f"<{target}>" if label == target else f"<{target}|{label}>"
        return super().wrap(mark, body, piece)
