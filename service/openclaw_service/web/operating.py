"""Routes for the operator: stop, retry, cancel, pair, block, approve and take over."""

from typing import Annotated

from fastapi import Request
from pydantic import Field
from starlette.exceptions import HTTPException

from openclaw_service.web.routing import OPERATORS, RowId, TheCaller, TheControls, read_body, router
from openclaw_service.web.shapes import Body, Name, Shape, Text
from openclaw_service.web.site import Caller
from openclaw_store import Controls

routes = router("Operating")


class InSession(Body):
    session_key: Text


class Aborted(Shape):
    stopped: bool
    """False if the session was idle."""


class PairingCode(Body):
    channel: Name
    code: Name
    owner: bool = False


class Paired(Shape):
    channel: str
    account: str
    sender_id: str
    sender_name: str | None
    owner: bool


class ChannelSender(Body):
    channel: Name
    sender_id: Name

    def require_right(self, caller: Caller, controls: Controls) -> None:
        if caller.role != "owner" and controls.is_owner(self.channel, self.sender_id):
            raise HTTPException(403, "senderId: only an owner may shut out an owner.")


class Takeover(InSession):
    minutes: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """After which it lapses."""


class Denial(Body):
    reason: Name | None = None
    """The model is given it, and may pass it on."""


class Changed(Shape):
    changed: bool
    """False if it was so already."""


@routes.post("/abort", openapi_extra=OPERATORS)
async def abort_session(body: InSession, controls: TheControls) -> Aborted:
    """Stop the session's run and empty its queue, like `/stop`."""
    return Aborted(stopped=await controls.stop(body.session_key))


@routes.post("/messages/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_message(id: RowId, controls: TheControls) -> None:
    """Take a waiting message out of its batch, queue or history buffer."""
    await controls.cancel_message(id)


@routes.post("/messages/{id}/retry", status_code=204, openapi_extra=OPERATORS)
async def retry_message(id: RowId, controls: TheControls) -> None:
    """Give a message that got no answer a turn of its own."""
    await controls.retry_message(id)


@routes.post("/outbox/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_reply(id: RowId, controls: TheControls) -> None:
    """Stop trying to send a pending reply."""
    await controls.cancel_reply(id)


@routes.post("/outbox/{id}/retry", status_code=204, openapi_extra=OPERATORS)
async def retry_reply(id: RowId, controls: TheControls) -> None:
    """Send a failed or cancelled reply again."""
    await controls.retry_reply(id)


@routes.post("/schedules/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_schedule(id: RowId, controls: TheControls) -> None:
    await controls.cancel_schedule(id)


@routes.post("/pairings/approve", openapi_extra=OPERATORS)
async def approve_pairing(body: PairingCode, controls: TheControls, caller: TheCaller) -> Paired:
    """Let in the sender who was given this code."""
    if body.owner and caller.role != "owner":
        raise HTTPException(403, "owner: only an owner may make another.")
    pairing = await controls.approve(body.channel, body.code, owner=body.owner)
    return Paired.model_validate(pairing)


@routes.post("/pairings/revoke", status_code=204, openapi_extra=OPERATORS)
async def revoke_pairing(body: ChannelSender, controls: TheControls, caller: TheCaller) -> None:
    """Unpair a sender, or turn down their request, on every account of the channel."""
    body.require_right(caller, controls)
    await controls.revoke(body.channel, body.sender_id)


@routes.post("/senders/block", openapi_extra=OPERATORS)
async def block_sender(body: ChannelSender, controls: TheControls, caller: TheCaller) -> Changed:
    """Reject all that a sender writes, and cancel what waits or runs for them."""
    body.require_right(caller, controls)
    return Changed(changed=await controls.block(body.channel, body.sender_id))


@routes.post("/senders/unblock", openapi_extra=OPERATORS)
async def unblock_sender(body: ChannelSender, controls: TheControls) -> Changed:
    return Changed(changed=await controls.unblock(body.channel, body.sender_id))


@routes.post("/approvals/{id}/approve", status_code=204, openapi_extra=OPERATORS)
async def approve_call(id: RowId, controls: TheControls) -> None:
    """Let a tool call that awaits approval run, once."""
    await controls.approve_call(id)


@routes.post(
    "/approvals/{id}/deny",
    status_code=204,
    openapi_extra={
        **OPERATORS,
        "requestBody": {"content": {"application/json": {"schema": Denial.model_json_schema()}}},
    },
)
async def deny_call(id: RowId, request: Request, controls: TheControls) -> None:
    """Refuse a tool call that awaits approval. The body may be left out."""
    denial = await read_body(request, Denial) if await request.body() else Denial()
    await controls.deny_call(id, denial.reason)


@routes.post("/takeover", status_code=204, openapi_extra=OPERATORS)
async def take_over(body: Takeover, controls: TheControls) -> None:
    """End the session's run, and call no model for it. Staff answer through `/deliveries`."""
    await controls.take_over(body.session_key, minutes=body.minutes)


@routes.post("/release", openapi_extra=OPERATORS)
async def release(body: InSession, controls: TheControls) -> Changed:
    """Hand the session back to its agent."""
    return Changed(changed=await controls.release(body.session_key))
