"""The OpenAI-compatible endpoint. A request is a message on the local channel, like any other."""

import asyncio
import secrets
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import suppress
from hashlib import blake2b
from typing import Annotated, Any, Literal

from fastapi import Depends, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field
from starlette.exceptions import HTTPException

from openclaw_service.web.problems import openai_error
from openclaw_service.web.routing import EVERYONE, WRITERS, TheCaller, TheGateway, read_body, router
from openclaw_service.web.shapes import Name, Text
from openclaw_service.web.site import Caller
from openclaw_service.web.sse import EventStream, Write, event
from openclaw_service.web.submitting import MAX_ATTACHMENTS
from openclaw_store import (
    LOCAL,
    Delta,
    Entry,
    FeedEvent,
    FellBehind,
    File,
    Gateway,
    GatewayError,
    InboundMessage,
    InvalidRequest,
    Message,
    NotFound,
    Reader,
    Sender,
)
from openclaw_store.clock import SECOND
from openclaw_store.limits import MAX_TEXT_BYTES

MODEL = "openclaw"

_ANSWERED = ("answered", "command", "silent", "history", "context")
_STATUSES = {"failed": 502, "rejected": 403, "dropped": 429}
_NO_RETRY = {"X-Should-Retry": "false"}
"""OpenAI's clients would send the message again, as a new one."""

Json = dict[str, Any]


async def _require_enabled(gateway: TheGateway) -> None:
    if not gateway.config.gateway.http.endpoints.chat_completions.enabled:
        raise NotFound("This endpoint is off. Set gateway.http.endpoints.chatCompletions.enabled.")


routes = router("OpenAI", Depends(_require_enabled), prefix="/v1")


class ImageUrl(BaseModel):
    url: str

    def file(self) -> File:
        """Only a `data:` URL. To fetch another would let a caller reach into our network."""
        head, _, content = self.url.partition(";base64,")
        with suppress(ValueError):
            if head.startswith("data:image/") and len(head) < 100 and content:
                return File(b64decode(content, validate=True), head.removeprefix("data:"))
        raise InvalidRequest("image_url: should be a picture in a base64 data: URL")


class ContentPart(BaseModel):
    type: Literal["text", "image_url"]
    text: Text = ""
    image_url: ImageUrl | None = None


def _as_parts(content: object) -> object:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[ContentPart], BeforeValidator(_as_parts)] = []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.content if part.text)


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other fields, such as `temperature`, are ignored: the agent has its own settings."""

    model: Name = MODEL
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    user: Name | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tools: list[object] | None = None

    def said_by(self, *wanted: str) -> list[ChatMessage]:
        return [each for each in self.messages if each.role in wanted]


def _agents(gateway: Gateway) -> dict[str, str | None]:
    """The agent of each model's name. With None, the bindings choose."""
    return {MODEL: None} | {f"{MODEL}/{id}": id for id in gateway.agent_ids}


def _agent_of(gateway: Gateway, model: str) -> str | None:
    if model in (MODEL, f"{MODEL}/default"):
        return None
    if model not in (agents := _agents(gateway)):
        raise NotFound(f"model: there is no {model!r}. The models are {', '.join(agents)}.")
    return agents[model]


def _describe(model: str) -> Json:
    return {"id": model, "object": "model", "created": 0, "owned_by": MODEL}


@routes.get("/models", openapi_extra=EVERYONE)
async def list_models(gateway: TheGateway) -> Json:
    """`openclaw`, and `openclaw/<agent>` for each agent."""
    return {"object": "list", "data": [*map(_describe, _agents(gateway))]}


@routes.get("/models/{model:path}", openapi_extra=EVERYONE)
async def read_model(model: str, gateway: TheGateway) -> Json:
    _agent_of(gateway, model)
    return _describe(model)


@routes.post("/chat/completions", openapi_extra=WRITERS)
async def complete_chat(
    request: Request,
    gateway: TheGateway,
    caller: TheCaller,
    idempotency_key: Annotated[Name | None, Header()] = None,
) -> Response:
    """As OpenAI's. `user` names a sender with a lasting session."""
    body = await read_body(request, CompletionRequest)
    inbound = await _inbound(body, gateway, caller, idempotency_key)
    completion = _Completion(gateway, caller, body, inbound)
    return EventStream(completion.stream) if body.stream else JSONResponse(await completion.whole())


async def _inbound(
    body: CompletionRequest, gateway: Gateway, caller: Caller, key: str | None
) -> InboundMessage:
    agent = _agent_of(gateway, body.model)
    if body.tools:
        raise InvalidRequest("tools: a client cannot add any. The agent calls its own.")
    last = (body.said_by("user", "assistant") or body.messages)[-1]
    images = [part.image_url.file() for part in last.content if part.image_url]
    if last.role != "user" or not (last.text.strip() or images):
        raise InvalidRequest("messages: the last one should be the user's, and not empty")
    # The caller may be a stranger, so its instructions get no more weight than its words.
    words = [each.text for each in (*body.said_by("system", "developer"), last)]
    if len(images) > MAX_ATTACHMENTS or len("\n\n".join(words).encode()) > MAX_TEXT_BYTES:
        limits = f"{MAX_TEXT_BYTES:,} bytes, with the system's, and {MAX_ATTACHMENTS} pictures"
        raise InvalidRequest(f"messages: the last one may have {limits}")
    sender = body.user or (None if caller.role == "owner" else caller.name)
    # A thread has a session of its own. A repeat must find the same one, to be known as a repeat.
    fresh = blake2b(key.encode(), digest_size=16).hexdigest() if key else secrets.token_hex(16)
    return InboundMessage(
        channel=LOCAL,
        account=caller.account,
        conversation=sender or "completions",
        thread=None if body.user else fresh,
        sender=Sender(id=sender) if sender else None,
        id=key,
        agent=agent,
        text=last.text,
        body_for_agent="\n\n".join(words) if len(words) > 1 else None,
        attachments=tuple([await gateway.attach(image) for image in images]),
    )


class _Completion:
    """One request's message, and its reply in OpenAI's shapes."""

    def __init__(
        self, gateway: Gateway, caller: Caller, body: CompletionRequest, inbound: InboundMessage
    ) -> None:
        self._gateway = gateway
        self._caller = caller
        self._body = body
        self._inbound = inbound
        self._created = gateway.clock.now() // SECOND

    async def whole(self) -> Json:
        await self._submit()
        message = {"role": "assistant", "content": await self._reply()}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return self._object("chat.completion", [choice]) | {"usage": await self._usage()}

    async def stream(self, write: Write) -> None:
        text, options = _VisibleText(), self._body.stream_options
        with self._gateway.events() as feed:
            await self._submit()
            # Tasks of their own, so that a slow reader leaves nothing waiting in the feed.
            following = asyncio.create_task(text.follow(feed, self._receipt.id))
            replying = asyncio.create_task(self._reply())
            replying.add_done_callback(lambda _: text.grew.set())
            try:
                await write(self._chunk({"role": "assistant", "content": ""}))
                while not replying.done():
                    await text.grew.wait()
                    if piece := text.take():
                        await write(self._chunk({"content": piece}))
                if rest := text.finish(replying.result()):
                    await write(self._chunk({"content": rest}))
                await write(self._chunk({}, "stop"))
                if options and options.include_usage:
                    usage = {"usage": await self._usage()}
                    await write(event(self._object("chat.completion.chunk", []) | usage))
            except HTTPException as error:
                await write(event(openai_error(error.status_code, error.detail)))
            finally:
                following.cancel()
                replying.cancel()
        await write(event(b"[DONE]"))

    async def _submit(self) -> None:
        before = [] if self._body.user else self._body.said_by("user", "assistant")[:-1]
        earlier = [
            Entry("user" if m.role == "user" else "assistant", m.text) for m in before if m.text
        ]
        self._receipt = await self._gateway.receive(self._inbound, earlier=earlier)

    async def _reply(self) -> str:
        try:
            status, reason, reply = await self._gateway.outcome(self._receipt.id)
        except GatewayError as error:  # It is stored, and the next start answers it.
            raise HTTPException(503, str(error), None if self._inbound.id else _NO_RETRY) from None
        if status in _ANSWERED:
            return reply
        # A reason may name a config key, a provider or a budget.
        cause = f": {reason}" if reason and self._caller.role == "owner" else ""
        told = reply or f"The message got no answer ({status}){cause}."
        raise HTTPException(_STATUSES.get(status, 409), told, _NO_RETRY)

    async def _usage(self) -> Json:
        run = await run_in_threadpool(Reader(self._gateway.database).run_of, self._receipt.id)
        read = written = 0
        if run:
            inputs = run["input_tokens"], run["cache_read_tokens"], run["cache_write_tokens"]
            read, written = sum(filter(None, inputs)), run["output_tokens"] or 0
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event(self._object("chat.completion.chunk", [choice]))

    def _object(self, kind: str, choices: list[Json]) -> Json:
        id = f"chatcmpl-{self._receipt.id}"
        about = {"id": id, "object": kind, "created": self._created, "model": self._body.model}
        return about | {"choices": choices}


class _VisibleText:
    """What the filters let through of a message's run, and then the rest of its stored reply."""

    def __init__(self) -> None:
        self.grew = asyncio.Event()
        self._untaken: list[str] = []
        self._latest: list[str] = []
        """The text of the latest model call that had any."""
        self._has_restarted = False
        """Another call has begun since."""

    async def follow(self, feed: AsyncIterator[FeedEvent], message_id: int) -> None:
        run_id = None
        with suppress(FellBehind):
            async for news in feed:
                if isinstance(news, Message) and news.id == message_id:
                    run_id = news.run_id
                elif isinstance(news, Delta) and news.run_id == run_id:
                    self._has_restarted |= news.kind == "restart"
                    if news.kind == "visible":
                        self._add(news.text)

    def take(self) -> str:
        text, self._untaken = "".join(self._untaken), []
        self.grew.clear()
        return text

    def finish(self, reply: str) -> str:
        """All that is still to be said."""
        letters = iter(reply)
        # The stored reply may have more between its letters, such as a prefix on each block.
        said = "".join("".join(self._latest).split())
        if not self._has_restarted and all(letter in letters for letter in said):
            self._add("".join(letters))
        elif reply:
            self._has_restarted = True
            self._add(reply)
        return self.take()

    def _add(self, text: str) -> None:
        if self._has_restarted and self._latest:  # What has been sent cannot be taken back.
            self._untaken.append("\n\n")
            self._latest = []
        self._has_restarted = False
        self._latest.append(text)
        self._untaken.append(text)
        self.grew.set()
