"""Routes that put something in: a message, exact text, an internal turn or a schedule."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AliasChoices, BeforeValidator, Field, field_validator
from starlette.exceptions import HTTPException

from openclaw_service.web.routing import (
    EVERYONE,
    OPERATORS,
    WRITERS,
    RowId,
    TheActor,
    TheCaller,
    TheGateway,
    TheReader,
    router,
)
from openclaw_service.web.shapes import Body, Name, Shape, Text
from openclaw_service.web.site import Caller
from openclaw_service.web.uploads import Upload, file_of
from openclaw_store import (
    DEFAULT_ACCOUNT,
    LOCAL,
    Gateway,
    GivenChatType,
    InboundMessage,
    InvalidRequest,
    Media,
    Reader,
    Route,
)
from openclaw_store.clock import MINUTE, SECOND

MAX_ATTACHMENTS = 20
OWNERS_CHAT = "main"

routes = router("Submitting")

Length = Annotated[int, Field(ge=1, lt=2**63)]


class NamedSender(Body):
    id: Name
    name: Name | None = None
    username: Name | None = None


SenderOrId = Annotated[
    NamedSender,
    BeforeValidator(
        lambda given: given if isinstance(given, dict) else {"id": given},
        json_schema_input_type=Name | NamedSender,
    ),
]


class QuotedMessage(Body):
    text: Text
    id: Name | None = None
    sender: NamedSender | None = None


def _body_field(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


class NewMessage(Body):
    text: Text = Field("", validation_alias=AliasChoices("text", "Body"))
    id: Name | None = None
    """Yours. A second message with the same id in the same chat is a duplicate."""
    conversation: Name | None = None
    """By default the sender's id, or `main`."""
    chat_type: GivenChatType = "direct"
    sender: SenderOrId | None = None
    """An id or a person. Left out, the message is the owner's."""
    thread: Name | None = None
    subject: Name | None = None
    """The group's title."""
    mentioned: bool | None = None
    """In a group, whether the message addresses the agent."""
    choice: Name | None = None
    """The `id` of the reply's button that was pressed. `text` is then its label."""
    reply_to: QuotedMessage | None = None
    attachments: Annotated[list[Upload], Field(max_length=MAX_ATTACHMENTS)] | None = None
    """What `POST /api/attachments` answered."""
    body_for_agent: Text | None = _body_field("bodyForAgent", "BodyForAgent")
    """What the model reads in place of `text`."""
    body_for_commands: Text | None = _body_field("bodyForCommands", "BodyForCommands")
    """What is read for commands and directives in place of `text`."""
    command_body: Text | None = _body_field("commandBody", "CommandBody")
    raw_body: Text | None = _body_field("rawBody", "RawBody")

    @field_validator("sender")
    @classmethod
    def _is_not_null(cls, sender: NamedSender | None) -> NamedSender:
        """A website that has lost its visitor's id would give that visitor the owner's rights."""
        if sender is None:
            raise ValueError("is null. Name who wrote this, or leave it out to write as the owner")
        return sender

    def inbound(self, caller: Caller) -> InboundMessage:
        if self.sender is None and caller.role != "owner":
            raise HTTPException(403, "sender: name who wrote this. Only the owner needs no name.")
        fields = self.model_dump(by_alias=False, exclude_none=True)
        for upload in fields.get("attachments", ()):
            upload["ref"] = file_of(caller, upload["ref"])
        fields.setdefault("conversation", self.sender.id if self.sender else OWNERS_CHAT)
        return InboundMessage(channel=LOCAL, account=caller.account, **fields)

    @property
    def is_empty(self) -> bool:
        bodies = self.body_for_agent, self.body_for_commands, self.command_body, self.raw_body
        return not (self.text.strip() or self.attachments or any(bodies))


class Destination(Body):
    channel: Name
    conversation: Name
    account: Name | None = None
    """Unset: the channel's `defaultAccount`, or on `local` the one that the chat is on."""
    thread: Name | None = None

    async def route(self, gateway: Gateway) -> Route:
        account = self.account or gateway.config.channels.default_account(self.channel)
        if not self.account and self.channel == LOCAL and gateway.config.gateway.auth.tokens:
            account = await self._local_account(Reader(gateway.database))
        return Route(self.channel, account, self.conversation, self.thread)

    async def _local_account(self, reader: Reader) -> str:
        """That of the chat token whose visitor it is. No token can claim the owner's chats."""
        used = await run_in_threadpool(reader.accounts_in, LOCAL, self.conversation)
        if not used or DEFAULT_ACCOUNT in used or self.conversation == OWNERS_CHAT:
            return DEFAULT_ACCOUNT
        if len(used) > 1:
            raise InvalidRequest(f"to.account: name one of {', '.join(sorted(used))}.")
        return used[0]


class OutgoingText(Body):
    text: Text
    id: Name | None = None
    """Yours. A second request with the same id is a duplicate."""
    chat_type: GivenChatType | None = None
    """Needed only for a group that has not written yet."""


class NewDelivery(OutgoingText):
    to: Destination
    choices: list[Name] | None = None
    """The labels of buttons."""


class NewPrompt(OutgoingText):
    to: Destination | None = None
    """The chat that gets the answer."""
    session_key: Name | None = None
    """Where the turn runs. By default the chat's session, or the main one."""
    parent_key: Name | None = None
    """A session that gets the answer, in place of a chat."""


class NewSchedule(OutgoingText):
    """It takes exactly one of `at`, `afterMs`, `everyMs` and `cron`."""

    to: Destination
    kind: Literal["prompt", "text"] = "prompt"
    """A `prompt` is given to the agent, and a `text` is sent as it is."""
    at: Name | None = None
    """In ISO 8601."""
    after_ms: Length | None = None
    every_ms: Length | None = None
    """1,000 or more."""
    cron: Name | None = None
    tz: Name | None = None
    """For `cron`, and for an `at` with no zone. Unset: `userTimezone`, else the host's."""


class Scheduled(Shape):
    id: int
    next_at: str | None
    """In UTC. Null only for a repeat of a schedule that has ended."""


class MessageReceipt(Shape):
    id: int
    """Ours. For a duplicate, the first copy's."""
    session_key: str
    duplicate: bool


class MessageOutcome(Shape):
    status: str
    reason: str | None
    reply: str


@routes.post("/messages", status_code=202, openapi_extra=WRITERS)
async def submit_message(
    body: NewMessage, gateway: TheGateway, caller: TheCaller
) -> MessageReceipt:
    """Write to the agent on the channel `local`. The answer comes after the commit."""
    if body.is_empty:
        raise InvalidRequest("text: a message needs text or an attachment")
    inbound = body.inbound(caller)
    for position, upload in enumerate(inbound.attachments):
        if not gateway.files.path(Media(upload.ref, upload.mime)).is_file():
            raise InvalidRequest(f"attachments.{position}.ref: upload it to /api/attachments first")
    return MessageReceipt.model_validate(await gateway.receive(inbound))


@routes.post("/deliveries", status_code=202, openapi_extra=OPERATORS)
async def deliver_text(body: NewDelivery, gateway: TheGateway, actor: TheActor) -> MessageReceipt:
    """Send exact text to a chat, and record it in that chat's transcript."""
    options = body.model_dump(by_alias=False, exclude={"to"}, exclude_none=True)
    to = await body.to.route(gateway)
    return MessageReceipt.model_validate(await gateway.deliver(to=to, actor=actor, **options))


@routes.post("/prompts", status_code=202)
async def prompt_agent(body: NewPrompt, gateway: TheGateway, actor: TheActor) -> MessageReceipt:
    """Queue an internal turn, such as a reminder."""
    options = body.model_dump(by_alias=False, exclude={"to"})
    to = await body.to.route(gateway) if body.to else None
    return MessageReceipt.model_validate(await gateway.prompt(to=to, actor=actor, **options))


@routes.post("/schedules", status_code=201, openapi_extra=OPERATORS)
async def add_schedule(
    body: NewSchedule, gateway: TheGateway, caller: TheCaller, actor: TheActor
) -> Scheduled:
    """Prompt the agent, or send exact text, at one time or again and again."""
    options = body.model_dump(by_alias=False, exclude={"to"})
    to, owner = await body.to.route(gateway), caller.role == "owner"
    schedule = await gateway.schedule(to=to, actor=actor, owner=owner, **options)
    if schedule.next_at is None:
        return Scheduled(id=schedule.id, next_at=None)
    due = datetime.fromtimestamp(schedule.next_at / SECOND, UTC).isoformat(timespec="milliseconds")
    return Scheduled(id=schedule.id, next_at=due.replace("+00:00", "Z"))


@routes.get(
    "/messages/{id}/outcome",
    response_model=MessageOutcome,
    responses={204: {"description": "It is still open. Ask again."}},
    openapi_extra=EVERYONE,
)
async def wait_for_outcome(
    id: RowId,
    gateway: TheGateway,
    reader: TheReader,
    caller: TheCaller,
    wait_ms: Annotated[int, Query(alias="waitMs", ge=SECOND, le=10 * MINUTE)] = 30 * SECOND,
) -> object:
    """Wait for what becomes of a message, and for the text of its reply."""
    is_chat = caller.role == "chat"
    if is_chat:
        row = await run_in_threadpool(reader.message, id)
        if not row or (row["channel"], row["account"]) != (LOCAL, caller.account):
            raise HTTPException(403, f"Message {id} was not written with this token.")
    with suppress(TimeoutError):
        async with gateway.clock.timeout(wait_ms):
            outcome = await gateway.outcome(id)
            # A reason may name a config key, a provider or a budget.
            return outcome._replace(reason=None) if is_chat else outcome
    return Response(status_code=204)
