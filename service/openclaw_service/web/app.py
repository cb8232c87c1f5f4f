"""The web app: the API's routes and the Control UI, behind the guard."""

from importlib.metadata import version

from anyio import BrokenResourceError
from fastapi import APIRouter, FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from openclaw_service.web import (
    inspecting,
    maintaining,
    metrics,
    operating,
    page,
    status,
    streams,
    submitting,
)
from openclaw_service.web.guard import Guard
from openclaw_service.web.problems import REFUSALS, explain
from openclaw_service.web.server import Site


def create_app(site: Site) -> ASGIApp:
    app = FastAPI(
        title="openclaw-store",
        version=version("openclaw-store"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both pages load their scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(REFUSALS, explain),
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    for routes in (
        submitting.json_routes,
        submitting.routes,
        operating.json_routes,
        operating.routes,
        maintaining.json_routes,
        maintaining.routes,
        inspecting.routes,
        inspecting.json_routes,
        streams.routes,
        status.routes,
        status.open_routes,
        metrics.routes,
        page.routes,
    ):
        app.include_router(routes)
    return Guard(_with_shortcut(app, submitting.json_routes), site)


def _with_shortcut(app: FastAPI, routes: APIRouter) -> ASGIApp:
    """Takes these POSTs straight to their handlers. FastAPI's layers cost as much as the commit."""
    handlers = {r.path: r.get_route_handler() for r in routes.routes if isinstance(r, APIRoute)}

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
