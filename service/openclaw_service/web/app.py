"""The web app: the API's routes and the Control UI, each for the roles that it names."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from openclaw_service.web import (
    completions,
    control_ui,
    inspecting,
    maintaining,
    operating,
    page,
    status,
    streams,
    submitting,
    uploads,
)
from openclaw_service.web.errors import REFUSALS, explain
from openclaw_service.web.routing import read_body
from openclaw_service.web.site import Site

ROUTERS = (
    submitting.routes,
    uploads.routes,
    operating.routes,
    maintaining.routes,
    inspecting.routes,
    control_ui.routes,
    streams.routes,
    completions.routes,
    status.routes,
    page.routes,
    status.open_routes,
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
    for router in ROUTERS:
        app.include_router(router)
    routes = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        method, path = scope["method"], scope["path"]
        matching = (r for r in routes if method in (r.methods or ()) and r.path_regex.match(path))
        route = next(matching, None)
        if caller := scope.get("user"):  # The guard names none for what needs no token.
            _require_role(caller.role, route)
        if route is None or "body" not in route.endpoint.__annotations__:
            await app(scope, receive, send)
            return
        request = Request({**scope, "app": app}, receive)
        try:
            response = await _call_with_body(route, request)
        except REFUSALS as error:
            response = await explain(request, error)
        await response(scope, receive, send)

    return dispatch


def _require_role(role: str, route: APIRoute | None) -> None:
    """Refuses any role but the owner's, unless the route names it."""
    about = (route and route.openapi_extra) or {}
    if role != "owner" and role not in about.get("x-roles", ()):
        raise HTTPException(403, f"A token with the role {role} may not do this.")


async def _call_with_body(route: APIRoute, request: Request) -> Response:
    """For an endpoint that takes `body`, and then only such as `TheGateway` and `TheCaller`.

    FastAPI only describes it: its layers cost as much as a message's commit.
    """
    body = await read_body(request, route.endpoint.__annotations__["body"])
    needs = [need.call for need in route.dependant.dependencies if need.name and need.call]
    match await route.endpoint(body, *[await need(request) for need in needs]):
        case None:
            return Response(status_code=204)
        case Response() as response:
            return response
        case answer:
            return Response(to_json(answer), route.status_code or 200, None, "application/json")
