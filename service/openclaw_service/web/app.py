"""The web app: the API's routes and the Control UI, behind the guard."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp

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
from openclaw_service.web.problems import explain_errors
from openclaw_service.web.server import Site


def create_app(site: Site) -> ASGIApp:
    app = FastAPI(
        title="openclaw-store",
        version=version("openclaw-store"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both pages load their scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.site = site
    explain_errors(app)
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
    return Guard(app, site)
