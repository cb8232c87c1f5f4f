"""Slack's Web API through slack-sdk, with one attempt a call and each failure classified."""

from functools import cached_property

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from openclaw_service.channels.http import CallFailed, Failure, Http, Json, Response
from openclaw_store import Refused, RetryLater, Unknown

_PASSING = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout"}
_MAYBE_APPLIED = {"internal_error", "fatal_error"}


class SlackApi:
    def __init__(self, http: Http, root: str, token: str) -> None:
        self._http = http
        self._root = root
        self._token = token

    @cached_property
    def _client(self) -> AsyncWebClient:
        # The SDK's default retry handler posts a message again after a dropped connection.
        client = AsyncWebClient(
            self._token, f"{self._root}/", session=self._http.session, retry_handlers=[]
        )
        client.proxy = None  # it reads one from the environment, which no other call of ours does
        return client

    async def call(self, method: str, **arguments: object) -> Json:
        """Return the answer, or raise `CallFailed`. A refusal's text ends with Slack's code."""
        try:
            answer = await getattr(self._client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            raise CallFailed(self._outcome_of(error.response)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise CallFailed(self._http.outcome_of(error)) from None
        return dict(answer.data)

    def _outcome_of(self, answer: object) -> Failure:
        if not isinstance(answer, AsyncSlackResponse):
            return Unknown("Slack's answer cannot be read")
        body = answer.data if isinstance(answer.data, dict) else {}
        code = body.get("error", "")
        response = Response(answer.status_code, answer.headers, b"")
        if code in _MAYBE_APPLIED or (response.status == 200 and not code):
            return Unknown(f"Slack failed part of the way: {code or 'no reason given'}")
        if response.status != 200:
            return self._http.outcome_of_status(response, code)
        if code in _PASSING:
            return RetryLater(f"Slack answered {code}", response.retry_after_ms)
        scope = f"wants the scope {body['needed']} and " if "needed" in body else ""
        return Refused(f"Slack {scope}answered {code}")


def refused_with(failure: CallFailed, *codes: str) -> bool:
    return isinstance(failure.outcome, Refused) and str(failure).endswith(codes)
