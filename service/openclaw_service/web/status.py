"""Routes that describe the gateway: its health, its metrics, its API, and who is asking."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from openclaw_service.web.health import HealthSummary, Status, health_response, status_of
from openclaw_service.web.routing import EVERYONE, READERS, TheCaller, TheReader, TheSite, router
from openclaw_service.web.shapes import Shape
from openclaw_store import State
from openclaw_store.clock import SECOND
from openclaw_store.config import Role
from openclaw_store.reading import Counts, UsageRow

_PREFIX = "openclaw_store_"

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


@routes.get("/openapi.json", include_in_schema=False, openapi_extra=READERS)
def describe_api(request: Request) -> object:
    return request.app.openapi()


class _Scrape(NamedTuple):
    status: Status
    counts: Counts
    usage: list[UsageRow]

    def collect(self) -> Iterator[Metric]:
        yield from self._totals()
        yield from self._states()
        yield from self._spending()
        yield from PROCESS_COLLECTOR.collect()

    def _totals(self) -> Iterator[Metric]:
        status, counts = self.status, self.counts
        for name, about, value in (
            ("can_store", "1 while the database takes writes.", status.can_store),
            ("problems", "How many problems the status lists.", len(status.problems)),
            ("stored_messages", "Inbound messages in the database.", counts["messages"]),
            ("waiting_messages", "Messages that wait for a turn.", status.waiting_messages),
            ("failed_messages", "Messages whose run failed.", counts["failed_messages"]),
            ("slow_runs", "Runs with no progress for two minutes.", status.slow_runs),
            ("failed_runs", "Since each agent's last answer.", status.failed_runs),
            ("failing_schedules", "Schedules that keep failing.", status.failing_schedules),
            ("pending_approvals", "Tool calls that await a decision.", status.pending_approvals),
            ("waiting_for_staff", "Sessions that wait for a person.", status.waiting_for_staff),
            ("pending_replies", "Replies that are not sent yet.", status.pending_replies),
            ("failed_replies", "Replies that were given up on.", counts["failed_replies"]),
            ("oldest_pending_seconds", "The oldest one's age.", status.oldest_pending_ms / SECOND),
            ("pending_pairings", "Pairing requests that wait.", counts["pending_pairings"]),
        ):
            yield GaugeMetricFamily(_PREFIX + name, about, value)

    def _states(self) -> Iterator[Metric]:
        sessions = GaugeMetricFamily(_PREFIX + "sessions", "Sessions by state.", labels=["state"])
        for state in get_args(State):
            sessions.add_metric([state], self.counts["sessions"].get(state, 0))
        channels = GaugeMetricFamily(
            _PREFIX + "channel_connected", "1 while connected.", labels=["channel", "account"]
        )
        for each in self.status.channels:
            channels.add_metric([each.channel, each.account], each.state == "connected")
        yield from (sessions, channels)

    def _spending(self) -> Iterator[Metric]:
        calls = CounterMetricFamily(_PREFIX + "model_calls", "Model calls.", labels=["model"])
        cost = CounterMetricFamily(_PREFIX + "cost_dollars", "Their cost.", labels=["model"])
        tokens = CounterMetricFamily(_PREFIX + "tokens", "Their tokens.", labels=["model", "kind"])
        for row in self.usage:
            calls.add_metric([row["key"]], row["calls"])
            cost.add_metric([row["key"]], row["cost"] or 0)
            for kind in (
                "input_tokens",
                "output_tokens",
                "cache_read_tokens",
                "cache_write_tokens",
            ):
                tokens.add_metric([row["key"], kind.removesuffix("_tokens")], row[kind] or 0)
        yield from (calls, cost, tokens)


@routes.get("/metrics", response_class=PlainTextResponse, openapi_extra=READERS)
async def read_metrics(site: TheSite, reader: TheReader) -> Response:
    """In Prometheus's text format."""
    counts, usage = await run_in_threadpool(lambda: (reader.counts(), reader.usage(by="model")))
    scrape = _Scrape(status_of(site), counts, usage)
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_LATEST)
