"""Routes for the operator: abort, retry, cancel and pair. Each answers after its commit."""

from starlette.exceptions import HTTPException

from openclaw_service.web.routing import OPERATORS, JsonRoute, RowId, TheCaller, TheGateway, router
from openclaw_service.web.shapes import Body, Name, Shape, Text

json_routes = router("Operating", JsonRoute)
routes = router("Operating")


class Abort(Body):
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


class Revocation(Body):
    channel: Name
    sender_id: Name


@json_routes.post("/abort", openapi_extra=OPERATORS)
async def abort_session(body: Abort, gateway: TheGateway) -> Aborted:
    """Stop the session's run and empty its queue, like `/stop`."""
    return Aborted(stopped=await gateway.controls.stop(body.session_key))


@routes.post("/messages/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_message(id: RowId, gateway: TheGateway) -> None:
    """Take a waiting message out of its batch, queue or history buffer."""
    await gateway.controls.cancel_message(id)


@routes.post("/messages/{id}/retry", status_code=204, openapi_extra=OPERATORS)
async def retry_message(id: RowId, gateway: TheGateway) -> None:
    """Give a message that got no answer a turn of its own."""
    await gateway.controls.retry_message(id)


@routes.post("/outbox/{id}/cancel", status_code=204, openapi_extra=OPERATORS)
async def cancel_reply(id: RowId, gateway: TheGateway) -> None:
    """Stop trying to send a pending reply."""
    await gateway.controls.cancel_reply(id)


@routes.post("/outbox/{id}/retry", status_code=204, openapi_extra=OPERATORS)
async def retry_reply(id: RowId, gateway: TheGateway) -> None:
    """Send a failed or cancelled reply again."""
    await gateway.controls.retry_reply(id)


@json_routes.post("/pairings/approve", openapi_extra=OPERATORS)
async def approve_pairing(body: PairingCode, gateway: TheGateway, caller: TheCaller) -> Paired:
    """Let in the sender who was given this code."""
    if body.owner and caller.role != "owner":
        raise HTTPException(403, "owner: only an owner may make another.")
    pairing = await gateway.controls.approve(body.channel, body.code, owner=body.owner)
    return Paired.model_validate(pairing)


@json_routes.post("/pairings/revoke", status_code=204, openapi_extra=OPERATORS)
async def revoke_pairing(body: Revocation, gateway: TheGateway) -> None:
    """Unpair a sender, or turn down their request, on every account of the channel."""
    await gateway.controls.revoke(body.channel, body.sender_id)
