"""What a wire protocol consists of. All of it is pure: `transport.py` does the talking."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from openclaw_service.models.answer import Answer, Json
from openclaw_service.models.endpoint import Endpoint
from openclaw_store import ModelRequest

Sdk = Literal["openai", "anthropic"]


class Wire(NamedTuple):
    sdk: Sdk
    url: Callable[[Endpoint], str]
    body: Callable[[ModelRequest, Endpoint], Json]
    answer: Callable[[], Answer]
    headers: Callable[[Endpoint], Mapping[str, str]] = lambda endpoint: endpoint.headers
