"""Routes that say how the gateway is doing, and who is asking."""

from fastapi import APIRouter, Response

from openclaw_service.web.health import HealthSummary, Status, health_response, status_of
from openclaw_service.web.routing import EVERYONE, READERS, TheCaller, TheSite, router
from openclaw_service.web.shapes import Shape
from openclaw_store.config.operations import Role

routes = router("Health")
open_routes = APIRouter(tags=["Health"])


class TokenHolder(Shape):
    name: str
    role: Role


@routes.get("/me", openapi_extra=EVERYONE)
async def read_identity(caller: TheCaller) -> TokenHolder:
    """The name and role of the request's token."""
    return TokenHolder.model_validate(caller)


@routes.get("/status", openapi_extra=READERS)
async def read_status(site: TheSite) -> Status:
    """The backlog, each channel's state, and the cause of each problem."""
    return status_of(site)


@open_routes.get(
    "/healthz",
    response_model=HealthSummary,
    responses={503: {"model": HealthSummary, "description": "Nothing can be stored."}},
)
async def check_health(site: TheSite) -> Response:
    """Needs no token, so it says what is wrong but not the cause, which may quote a platform."""
    return health_response(site)
