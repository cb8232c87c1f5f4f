"""The web app: the API's routes and the Control UI, each for the roles that it names."""

from importlib.metadata import version

from anyio import BrokenResourceError
from fastapi import APIRouter, FastAPI, Request
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from openclaw_service.web import (
    calls,
    completions,
    control_ui,
    inspecting,
    maintaining,
    metrics,
    operating,
    page,
    scheduling,
    status,
    streams,
    submitting,
    uploads,
)
from openclaw_service.web.errors import REFUSALS, explain
from openclaw_service.web.routing import READERS, roles_of
from openclaw_service.web.site import Site

ROUTERS = (
    submitting.json_routes,
    submitting.routes,
    uploads.routes,
    operating.json_routes,
    operating.routes,
    scheduling.json_routes,
    scheduling.routes,
    maintaining.json_routes,
    maintaining.routes,
    inspecting.routes,
    inspecting.json_routes,
    control_ui.routes,
    control_ui.json_routes,
    calls.routes,
    streams.routes,
    completions.routes,
    status.routes,
    status.open_routes,
    metrics.routes,
    page.routes,
)


def create_app(site: Site) -> ASGIApp:
    app = FastAPI(
        title="openclaw-store",
        version=version("openclaw-store"),
        openapi_url=None,  # FastAPI's pages for it load their scripts from other hosts.
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(REFUSALS, explain),
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    about = APIRouter(include_in_schema=False)
    about.add_api_route("/api/openapi.json", lambda: app.openapi(), openapi_extra=READERS)
    routers = (*ROUTERS, about)
    for routes in routers:
        app.include_router(routes)
    return _with_roles(_with_shortcut(app, submitting.json_routes), _routes_of(*routers))


def _routes_of(*routers: APIRouter) -> list[APIRoute]:
    return [route for each in routers for route in each.routes if isinstance(route, APIRoute)]


def _with_roles(app: ASGIApp, routes: list[APIRoute]) -> ASGIApp:
    """Refuses any role but the owner's, unless the request's route names it."""

    def is_allowed(role: str, method: str, path: str) -> bool:
        for route in routes:
            if method in (route.methods or ()) and route.path_regex.match(path):
                return role in roles_of(route)
        return False

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        caller = scope.get("user")  # The guard names none for what needs no token.
        role = caller.role if caller else "owner"
        if role != "owner" and not is_allowed(role, scope["method"], scope["path"]):
            raise HTTPException(403, f"A token with the role {role} may not do this.")
        await app(scope, receive, send)

    return dispatch


def _with_shortcut(app: FastAPI, routes: APIRouter) -> ASGIApp:
    """Takes these POSTs straight to their handlers. FastAPI's layers cost as much as the commit."""
    handlers = {route.path: route.get_route_handler() for route in _routes_of(routes)}

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["path"] not in handlers:
            await _through_fastapi(app, scope, receive, send)
            return
        scope["app"] = app
        request = Request(scope, receive)
        try:
            response = await handlers[scope["path"]](request)
        except REFUSALS as error:
            response = await explain(request, error)
        await response(scope, receive, send)

    return dispatch


async def _through_fastapi(app: FastAPI, scope: Scope, receive: Receive, send: Send) -> None:
    try:
        await app(scope, receive, send)
    except* BrokenResourceError:
        pass  # A client left an event stream, and FastAPI closed its pipe before its writer.
