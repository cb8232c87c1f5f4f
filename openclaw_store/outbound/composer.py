"""Making the replies of one run out of text that is ready to be seen: prefix, thread and media."""

import re
from collections.abc import Sequence

from openclaw_store.config.policy import ModelSpec, ReplyPolicy, RunPolicy
from openclaw_store.outbound.fences import FENCE_LINE
from openclaw_store.outbound.filters import Reference
from openclaw_store.outbound.leaks import TEMPLATE_TOKEN
from openclaw_store.outbound.notices import notice
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.values.inbound import Media, well_formed
from openclaw_store.values.reply import Reply, ReplyKind

_VARIABLE = re.compile(r"\{([A-Za-z.]+)\}")
_RELEASE = re.compile(r"-(?:\d{8}|latest)$")
_BARE_FENCE = r"^[ \t]*+```++[\w+#-]*+[ \t]*+$"


class ReplyComposer:
    def __init__(self, run: PresentedRun) -> None:
        self._run = run
        self._first = not run.has_replied
        self.sent_files: set[str] = set()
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
        reply = self._reply("answer", self.prefixed(text), asked)
        if media:
            self.sent_files.update(item.file for item in media)
            voice = self.voice and any(item.mime.startswith("audio/") for item in media)
            reply = reply._replace(media=tuple(media), voice=voice)
        return [reply]

    def reasoning(self, text: str) -> list[Reply]:
        policy = self._run.reply_policy
        return [self._reply("reasoning", reasoning_message(text, policy))] if text else []

    def tool(self, text: str) -> list[Reply]:
        return [self._reply("tool", self.prefixed(text))] if text else []

    def preview(self, text: str, asked: Reference | None) -> Reply:
        """Like `answer`, but it does not count as said."""
        return Reply("answer", self.prefixed(text), reply_to=self._target(asked))

    def unsent(self, media: Sequence[Media]) -> list[Media]:
        return list(
            {item.file: item for item in media if item.file not in self.sent_files}.values()
        )

    def prefixed(self, text: str) -> str:
        run = self._run
        return _with_prefix(_fill_prefix(run.reply_policy.prefix, run.policy, self.model), text)

    def _target(self, asked: Reference | None) -> str | None:
        run = self._run
        return _reply_target(run.reply_policy, run.answering, asked, first=self._first)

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
    reply: Reply,
    policy: ReplyPolicy,
    run_policy: RunPolicy,
    answering: Sequence[str | None],
    *,
    first: bool,
) -> Reply:
    """The gateway's own words in place of an answer, with the prefix and reference of one."""
    prefix = _fill_prefix(policy.prefix, run_policy, run_policy.models[0])
    return reply._replace(
        text=_with_prefix(prefix, reply.text),
        reply_to=_reply_target(policy, answering, None, first=first),
    )


def reasoning_message(reasoning: str, policy: ReplyPolicy) -> str:
    # In italics, a fence's two lines would pair up as inline code and garble what is between.
    reasoning = re.sub(f"{_BARE_FENCE}|{TEMPLATE_TOKEN}", "", reasoning, flags=re.MULTILINE)
    lines = (line.strip() for line in reasoning.splitlines())
    italics = "\n".join(line and f"_{line}_" for line in lines)
    return f"{notice(policy, 'reasoning_heading')}\n\n{italics}".lstrip()


def _fill_prefix(template: str, policy: RunPolicy, model: ModelSpec) -> str:
    if "{" not in template:
        return template
    values = {
        "model": _RELEASE.sub("", model.id.rpartition("/")[2]),
        "modelfull": model.ref,
        "provider": model.provider,
        "thinkinglevel": policy.thinking,
        "think": policy.thinking,
        "identity.name": policy.identity_name,
        "identityname": policy.identity_name,
    }
    return _VARIABLE.sub(lambda variable: values.get(variable[1].lower()) or variable[0], template)


def _with_prefix(prefix: str, text: str) -> str:
    if not prefix or not text or text.startswith(prefix):
        return text
    # A fence or a table is one only at the start of a line.
    needs_own_line = text.startswith("|") or FENCE_LINE.match(text)
    return prefix + ("\n" if needs_own_line else " ") + text


def _reply_target(
    policy: ReplyPolicy, answering: Sequence[str | None], asked: Reference | None, *, first: bool
) -> str | None:
    """The inbound message to refer to, given the model's tags and whether this reply is first."""
    mode = policy.reply_to_mode
    current = answering[-1] if answering else None
    if asked and (mode != "off" or policy.reply_tags_when_off):
        return asked.platform_id or current
    once = mode == "first" or (mode == "batched" and len(answering) > 1)
    return current if mode == "all" or (once and first) else None
