"""Making the replies of one run out of text that is ready to be seen: prefix, thread and media."""

from collections.abc import Sequence

from openclaw_store.config.policy import ReplyPolicy, RunPolicy
from openclaw_store.outbound.prefix import fill_prefix, with_prefix
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.outbound.reasoning import reasoning_message
from openclaw_store.outbound.tags import Reference
from openclaw_store.outbound.threads import reply_target
from openclaw_store.values.inbound import Media, well_formed
from openclaw_store.values.reply import Reply, ReplyKind


class Composer:
    def __init__(self, run: PresentedRun) -> None:
        self._run = run
        self._first = not run.has_replied
        self._sent_files: set[str] = set()
        self.model = run.policy.models[0]
        self.answered = run.has_replied
        self.voice = False
        """Audio goes out as a voice note."""

    def answer(
        self, text: str, media: Sequence[Media] = (), asked: Reference | None = None
    ) -> list[Reply]:
        if not text and not media:
            return []
        self.answered = True
        reply = self._reply("answer", self._prefixed(text), asked)
        if media:
            self._sent_files.update(item.file for item in media)
            voice = self.voice and any(item.mime.startswith("audio/") for item in media)
            reply = reply._replace(media=tuple(media), voice=voice)
        return [reply]

    def reasoning(self, text: str) -> list[Reply]:
        return [self._reply("reasoning", reasoning_message(text))] if text else []

    def tool(self, text: str) -> list[Reply]:
        return [self._reply("tool", self._prefixed(text))] if text else []

    def preview(self, text: str, asked: Reference | None) -> Reply:
        """Like `answer`, but it does not count as said."""
        return Reply("answer", self._prefixed(text), reply_to=self._target(asked))

    def unsent(self, media: Sequence[Media]) -> list[Media]:
        return list(
            {item.file: item for item in media if item.file not in self._sent_files}.values()
        )

    def _prefixed(self, text: str) -> str:
        run = self._run
        return with_prefix(fill_prefix(run.reply_policy.prefix, run.policy, self.model), text)

    def _target(self, asked: Reference | None) -> str | None:
        run = self._run
        return reply_target(run.reply_policy, run.answering, asked, first=self._first)

    def _reply(self, kind: ReplyKind, text: str, asked: Reference | None = None) -> Reply:
        reply = Reply(
            kind,
            well_formed(text),
            verbatim=kind == "tool",
            reply_to=self._target(asked),
            thread_every_chunk=self._run.reply_policy.reply_to_mode == "all",
        )
        self._first = False
        return reply


def framed(
    notice: Reply,
    policy: ReplyPolicy,
    run_policy: RunPolicy,
    answering: Sequence[str | None],
    *,
    first: bool,
) -> Reply:
    """The gateway's own words in place of an answer, with the prefix and reference of one."""
    prefix = fill_prefix(policy.prefix, run_policy, run_policy.models[0])
    return notice._replace(
        text=with_prefix(prefix, notice.text),
        reply_to=reply_target(policy, answering, None, first=first),
    )
