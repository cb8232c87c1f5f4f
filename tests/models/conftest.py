import pytest

from openclaw_service.models import Providers
from tests.models.calls import KEY, config_of, outcome_of, request
from tests.models.server import FakeProvider, Refusal
from tests.models.streams import STREAMS


@pytest.fixture(params=STREAMS)
def api(request):
    return request.param


@pytest.fixture
def stream(api):
    return STREAMS[api]


@pytest.fixture
async def server():
    async with FakeProvider() as server:
        yield server


@pytest.fixture
async def providers(api, server):
    providers = Providers(config_of(acme={"api": api, "baseUrl": server.url, "apiKey": KEY}))
    yield providers
    await providers.close()


@pytest.fixture
def ask(providers, server):
    async def ask(reply, *entries, **fields):
        """A refusal is given to every form of the request."""
        if isinstance(reply, Refusal):
            server.rule = lambda body: reply
        else:
            server.replies.append(reply)
        return await outcome_of(providers, request(*entries, **fields))

    return ask
