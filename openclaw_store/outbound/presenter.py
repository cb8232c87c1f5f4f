"""What the chat sees of one run: it takes the model's stream, and gives replies."""

from collections.abc import Sequence
from typing import NamedTuple

from openclaw_store.config.policy import ModelSpec
from openclaw_store.errors import RunError
from openclaw_store.outbound import notices
from openclaw_store.outbound.blocks import Block
from openclaw_store.outbound.coalesce import BlockStream, HumanPace
from openclaw_store.outbound.composer import Composer
from openclaw_store.outbound.drafts import Draft
from openclaw_store.outbound.fences import unclosed_fence
from openclaw_store.outbound.indicator import TypingIndicator, typing_mode
from openclaw_store.outbound.message import AssistantMessage
from openclaw_store.outbound.presented_run import PresentedRun
from openclaw_store.outbound.reasoning import reasoning_message
from openclaw_store.outbound.tags import asks_for_voice
from openclaw_store.values.inbound import Media
from openclaw_store.values.reply import Reply
from openclaw_store.values.transcript import Entry, ToolCall, Usage


class Spoken(NamedTuple):
    content: str
    """For the transcript: the text without think spans, but with reply tags and `NO_REPLY`."""
    reasoning: str | None
    replies: list[Reply]
    """To be committed with the step."""


class Presenter:
    def __init__(self, run: PresentedRun) -> None:
        policy = run.reply_policy
        self._run = run
        self._composer = Composer(run)
        self._private = policy.message_tool_only
        self._block_policy = None if self._private else policy.blocks
        self._pace = HumanPace(
            policy.blocks.human_delay_ms if policy.blocks else None, run.clock, run.random
        )
        self._blocks: BlockStream | None = None
        self._said = run.said if self._block_policy else ""
        self._begin_message()

        self._drafts: list[Draft] = []
        self._preview_is_buried = False
        if run.channel.traits.edits and run.may_send and not (self._private or run.internal):
            if run.policy.reasoning == "stream":
                self._drafts.append(Draft(run, "reasoning", self._bubble))
            if policy.preview and not policy.blocks:
                self._drafts.append(Draft(run, "preview", self._preview))

        self._typing = TypingIndicator(run)
        self._typing_starts = typing_mode(run)
        self._streams_blocks = bool(
            self._block_policy and self._block_policy.break_at == "text_end"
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

    def reasoning(self, delta: str) -> None:
        self._message.thoughts.append(delta)
        self._typing.touch()
        if self._drafts and self._run.policy.reasoning == "stream":
            self._drafts[0].touch()
        if self._typing_starts == "thinking":
            self._start_typing()

    def calling(self) -> Spoken:
        """The message has ended in tool calls. Only block streaming shows its text."""
        blocks = self._end_message()
        return self._spoken(self._unshown_reasoning() + self._block_replies(blocks))

    def tool_started(self, call: ToolCall) -> list[Reply]:
        self._typing.touch()
        if self._private or self._run.policy.verbose == "off":
            return []
        return self._composer.tool(notices.tool_start_line(call))

    def tool_finished(self, result: Entry, say: str, media: Sequence[Media]) -> list[Reply]:
        """`say` is the text that the message tool sends."""
        self._typing.touch()
        run, composer = self._run, self._composer
        if self._private:
            return self._say(say, media)
        composer.voice |= bool(media) and asks_for_voice(result.content)
        summary = notices.tool_result_text(result, run.policy.verbose, run.reply_policy)
        return composer.tool(summary) + self._say(say, media)

    def interjected(self) -> None:
        """Replies go out in mid-run. An answer in the preview's place would stand above them."""
        self._preview_is_buried |= any(d.kind == "preview" and d.is_open for d in self._drafts)

    async def finish(
        self, usage: Usage, media: Sequence[Media], context_tokens: int | None = None
    ) -> Spoken:
        """The last message has ended. `usage` is the turn's; `context_tokens`, its last call's."""
        await self.settle()
        blocks = self._end_message()
        if self._private:
            return self._spoken([])
        message, composer = self._message, self._composer
        text, media = message.visible, composer.unsent(media)
        may_be_silent = self._run.reply_policy.allows_silence(internal=self._run.internal)
        if not (text or media or message.silent or composer.answered or may_be_silent):
            raise RunError("empty", "the model's answer was empty")
        replies = self._unshown_reasoning() if text else []
        if self._block_policy:
            replies += self._block_replies(blocks)
            replies += composer.answer("", media, message.take_reference())
        else:
            replies += composer.answer(text, media, message.take_reference())
        if text:
            self._add_footer(replies, usage, context_tokens or usage.tokens)
        if replies and self._preview_is_buried:
            replies[0] = replies[0]._replace(in_place=False)
        if replies and (pause := max((draft.pause_left for draft in self._drafts), default=0)):
            replies[0] = replies[0]._replace(delay_ms=max(pause, replies[0].delay_ms))
        return self._spoken(replies)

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
        self._message = AssistantMessage()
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

    def _read(self) -> None:
        message = self._message
        text = self._read_on(last=False)
        if self._streams_blocks and self._blocks:
            self._blocks.feed(text)
        if (self._typing_starts == "message" and text.strip()) or (
            self._typing_starts == "thinking" and message.thoughts
        ):
            self._start_typing()

    def _read_on(self, *, last: bool) -> str:
        retractions = self._message.retractions
        text = self._message.read(last=last)
        if retractions != self._message.retractions:
            self._begin_blocks()
        return text

    def _end_message(self) -> list[Block]:
        text = self._read_on(last=True)
        self._composer.voice |= self._message.voice
        if self._blocks is None:
            return []
        return self._blocks.finish(text if self._streams_blocks else self._message.visible)

    def _spoken(self, replies: list[Reply]) -> Spoken:
        message, self._said = self._message, ""
        self._begin_message()
        return Spoken(message.content, message.reasoning or None, replies)

    def _send_blocks(self, blocks: list[Block]) -> None:
        self._message.mark_sent()
        replies = self._unshown_reasoning() + self._block_replies(blocks)
        said = "".join(block.source for block in blocks)
        self._said += said
        self._run.say(replies, said)

    def _block_replies(self, blocks: list[Block]) -> list[Reply]:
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

    def _say(self, text: str, media: Sequence[Media]) -> list[Reply]:
        message = AssistantMessage()
        message.unread.append(text)
        message.read(last=True)
        self._composer.voice |= message.voice
        return self._composer.answer(message.visible, media, message.take_reference())

    def _add_footer(self, replies: list[Reply], usage: Usage, context_tokens: int) -> None:
        mode = self._run.policy.usage_footer
        if not (footer := notices.usage_footer(mode, usage, self._composer.model, context_tokens)):
            return
        if not (replies and replies[-1].kind == "answer" and (text := replies[-1].text)):
            replies += self._composer.answer(footer)
            return
        if fence := unclosed_fence(text):
            text += fence.closing
        replies[-1] = replies[-1]._replace(text=f"{text}\n\n{footer}")

    def _preview(self) -> Reply:
        self._read()
        return self._composer.preview(self._message.visible, self._message.reference)

    def _bubble(self) -> Reply:
        """The end of the reasoning, since that is the part that moves."""
        self._read()
        latest = self._message.reasoning[-self._run.channel.traits.text_limit // 2 :]
        return Reply("reasoning", latest and reasoning_message(latest))
