"""What the chat sees of one run: it takes the model's stream, and gives replies."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.outbound import notices
from openclaw_store.outbound.activity import DraftMessage, TypingIndicator, typing_mode
from openclaw_store.outbound.blocks import BlockStream, HumanPace, TextBlock
from openclaw_store.outbound.composer import ReplyComposer, reasoning_message
from openclaw_store.outbound.fences import closed
from openclaw_store.outbound.message import SLICE, AssistantMessage, is_plain
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.outbound.workspace_files import attach
from openclaw_store.values.inbound import Choice, Media
from openclaw_store.values.reply import Reply
from openclaw_store.values.transcript import Entry, ToolCall, Usage

_KEEP_REASONING_APART = ("openai", "anthropic")
"""Providers whose reasoning models never put their reasoning in the text."""


class EndedMessage(NamedTuple):
    content: str
    """For the transcript: `AssistantMessage.content`."""
    reasoning: str | None
    replies: list[Reply]
    """To be committed with the step."""


class Presenter:
    """Turns the events of one attempt into replies, drafts and the typing indicator."""

    def __init__(self, run: PresentedRun) -> None:
        policy = run.reply_policy
        self._run = run
        self._composer = ReplyComposer(run)
        self._private = policy.message_tool_only
        self._block_policy = None if self._private else policy.blocks
        self._pace = HumanPace(
            policy.blocks.human_delay_ms if policy.blocks else None, run.clock, run.random
        )
        self._blocks: BlockStream | None = None
        self._said = run.said if self._block_policy else ""
        self._named_files: dict[str, None] = {}
        self._begin_message()

        self._drafts: list[DraftMessage] = []
        self._preview_is_passed = False
        if run.channel.traits.edits and run.may_send and not (self._private or run.internal):
            if run.policy.reasoning == "stream":
                self._drafts.append(DraftMessage(run, "reasoning", self._reasoning_draft))
            if policy.preview and not policy.blocks:
                self._drafts.append(DraftMessage(run, "preview", self._preview))

        self._typing = TypingIndicator(run)
        self._typing_starts = typing_mode(run)
        # An internal turn's last word may be `HEARTBEAT_OK`, which silences all before it.
        self._streams_blocks = bool(
            self._block_policy and self._block_policy.break_at == "text_end" and not run.internal
        )
        if self._typing_starts == "instant":
            self._start_typing()

    def asking(self, model: ModelSpec) -> None:
        """A model call begins. Text that has not been sent is forgotten."""
        self._composer.model = model
        self._typing.touch()
        if self._message.has_begun:
            self._begin_message()

    def text(self, delta: str) -> None:
        self._message.unread.append(delta)
        self._typing.touch()
        for draft in self._drafts:
            draft.touch()
        if self._streams_blocks or self._typing_starts != "never":
            self._read()

    def take_visible(self) -> str:
        """The message's text that has become safe to show since the call before, for good."""
        run, message, model = self._run, self._message, self._composer.model
        if self._private or run.internal or not run.may_send:
            return ""
        self._read()
        if model.reasoning and not message.thoughts and model.provider not in _KEEP_REASONING_APART:
            return ""  # This may be reasoning whose opening tag was in the prompt's template.
        first, text = not message.has_given, message.take_visible()
        return self._composer.prefixed(text) if first else text

    def reasoning(self, delta: str) -> None:
        self._message.thoughts.append(delta)
        self._typing.touch()
        if self._drafts and self._run.policy.reasoning == "stream":
            self._drafts[0].touch()
        if self._typing_starts == "thinking":
            self._start_typing()

    def calling(self) -> EndedMessage:
        """The message has ended in tool calls. Only block streaming shows its text."""
        blocks = self._end_message()
        return self._ended(self._unshown_reasoning() + self._block_replies(blocks))

    def tool_started(self, call: ToolCall) -> list[Reply]:
        self._typing.touch()
        if self._private or self._run.policy.verbose == "off":
            return []
        return self._composer.tool(notices.tool_start_line(call))

    def tool_finished(
        self, result: Entry, say: str, media: Sequence[Media], choices: Sequence[Choice] = ()
    ) -> list[Reply]:
        """`say` and `choices` are what the message tool sends."""
        self._typing.touch()
        run, composer = self._run, self._composer
        if self._private:
            return self._say(say, media, choices)
        composer.voice |= bool(media) and "[[audio_as_voice]]" in result.content
        summary = notices.tool_result_text(result, run.policy.verbose, run.reply_policy)
        return composer.tool(summary) + self._say(say, media, choices)

    def note_early_replies(self) -> None:
        """Replies go out in mid-run. An answer in the preview's place would stand above them."""
        self._preview_is_passed |= any(d.kind == "preview" and d.is_open for d in self._drafts)

    async def finish(
        self, usage: Usage, media: Sequence[Media], context_tokens: int | None = None
    ) -> EndedMessage:
        """The last message has ended. `usage` is the turn's; `context_tokens`, its last call's."""
        await self.settle()
        await self._read_in_slices()
        blocks = self._end_message()
        if self._private:
            return self._ended([])
        message, composer = self._message, self._composer
        media, apology = await self._attach_named_files(media)
        text, media = message.visible, composer.unsent(media)
        may_be_silent = self._run.reply_policy.allows_silence(internal=self._run.internal)
        has_answered = text or media or self._named_files or composer.answered
        if not (has_answered or message.silent or may_be_silent):
            raise RunError("empty", "the model's answer was empty")
        replies = self._unshown_reasoning() if text else []
        if self._block_policy:
            replies += self._block_replies(blocks)
            replies += composer.answer("", media, message.take_reference())
        else:
            replies += composer.answer(text, media, message.take_reference())
        if text:
            self._add_footer(replies, usage, context_tokens or usage.tokens)
        if apology:
            replies.append(Reply("notice", apology, verbatim=True))
        if replies and self._preview_is_passed:
            replies[0] = replies[0]._replace(in_place=False)
        if replies and (pause := max((draft.pause_left for draft in self._drafts), default=0)):
            replies[0] = replies[0]._replace(delay_ms=max(pause, replies[0].delay_ms))
        return self._ended(replies)

    def close(self) -> None:
        self._typing.close()
        for draft in self._drafts:
            draft.close()
        if self._blocks:
            self._blocks.close()

    async def settle(self) -> None:
        """Close, and wait for the drafts' requests, which could overwrite what is sent next."""
        self.close()
        for draft in self._drafts:
            await draft.settle()

    def _start_typing(self) -> None:
        self._typing_starts = "never"
        self._typing.start()

    def _begin_message(self) -> None:
        self._message = AssistantMessage(internal=self._run.internal)
        self._thoughts_shown = 0
        self._begin_blocks()

    def _begin_blocks(self) -> None:
        run = self._run
        if self._blocks:
            self._blocks.close()
        if self._block_policy:
            limit = run.reply_policy.chunking.limit_under(run.channel.traits.text_limit)
            self._blocks = BlockStream(
                self._block_policy, limit, run.clock, self._send_blocks, self._said
            )

    def _read(self, most: int | None = None) -> None:
        message = self._message
        text = self._read_on(last=False, most=most)
        if self._streams_blocks and self._blocks:
            self._blocks.feed(text)
        if (self._typing_starts == "message" and text.strip()) or (
            self._typing_starts == "thinking" and message.thoughts
        ):
            self._start_typing()

    async def _read_in_slices(self) -> None:
        """Filter a long message without holding up other chats."""
        unread = self._message.unread
        if sum(map(len, unread)) > SLICE and not is_plain("".join(unread)):
            async with self._run.clock.busy():
                while unread:
                    self._read(SLICE)
                    await asyncio.sleep(0)

    def _read_on(self, *, last: bool, most: int | None = None) -> str:
        leaks = self._message.leaks
        retractions = leaks.retractions
        text = self._message.read(last=last, most=most)
        if retractions != leaks.retractions:
            self._begin_blocks()
        return text

    def _end_message(self) -> list[TextBlock]:
        text = self._read_on(last=True)
        self._composer.voice |= self._message.leaks.voice
        self._named_files |= dict.fromkeys(self._message.leaks.files)
        if self._blocks is None:
            return []
        return self._blocks.finish(text if self._streams_blocks else self._message.visible)

    async def _attach_named_files(self, media: Sequence[Media]) -> tuple[Sequence[Media], str]:
        """`media` and the files of `MEDIA:` lines, and a notice if any of those is not sent."""
        if not self._named_files:
            return media, ""
        going = self._composer.sent_files | {item.file for item in media}
        names = [name for name in self._named_files if PurePath(name).name not in going]
        attached = await attach(names, self._run)
        apology = notices.notice(self._run.reply_policy, "file_not_sent")
        return [*media, *attached], apology if len(attached) < len(names) else ""

    def _ended(self, replies: list[Reply]) -> EndedMessage:
        message, self._said = self._message, ""
        self._begin_message()
        return EndedMessage(message.content, message.reasoning or None, replies)

    def _send_blocks(self, blocks: list[TextBlock]) -> None:
        self._message.leaks.sent = True
        replies = self._unshown_reasoning() + self._block_replies(blocks)
        said = "".join(block.source for block in blocks)
        self._said += said
        self._run.say(replies, said)

    def _block_replies(self, blocks: list[TextBlock]) -> list[Reply]:
        return [
            reply._replace(delay_ms=self._pace.next_block())
            for block in blocks
            for reply in self._composer.answer(block.text, (), self._message.take_reference())
        ]

    def _unshown_reasoning(self) -> list[Reply]:
        if self._run.policy.reasoning != "on" or self._private:
            return []
        thoughts = self._message.thoughts[self._thoughts_shown :]
        self._thoughts_shown += len(thoughts)
        return self._composer.reasoning("".join(thoughts).strip())

    def _say(self, text: str, media: Sequence[Media], choices: Sequence[Choice]) -> list[Reply]:
        message = AssistantMessage.whole(text, internal=self._run.internal)
        self._composer.voice |= message.leaks.voice
        replies = self._composer.answer(message.visible, media, message.take_reference())
        return [reply._replace(choices=tuple(choices)) for reply in replies]

    def _add_footer(self, replies: list[Reply], usage: Usage, context_tokens: int) -> None:
        mode, policy = self._run.policy.usage_footer, self._run.reply_policy
        footer = notices.usage_footer(mode, policy, usage, self._composer.model, context_tokens)
        if not footer:
            return
        if not (replies and replies[-1].kind == "answer" and (text := replies[-1].text)):
            replies += self._composer.answer(footer)
            return
        replies[-1] = replies[-1]._replace(text=f"{closed(text)}\n\n{footer}")

    def _preview(self) -> Reply:
        self._read(SLICE)
        return self._composer.preview(self._message.visible, self._message.leaks.reference)

    def _reasoning_draft(self) -> Reply:
        """The end of the reasoning, since that is the part that moves."""
        self._read(SLICE)
        latest = self._message.reasoning[-self._run.channel.traits.text_limit // 2 :]
        return Reply("reasoning", latest and reasoning_message(latest, self._run.reply_policy))
