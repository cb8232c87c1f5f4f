"""Slack's Web API, with one attempt a call and each failure classified."""

import json

from openclaw_service.channels.http import HttpClient, Json, RequestFailed, Response
from openclaw_store import Refused, RetryLater, Unknown

_DOWN = "service_unavailable"
_PASSING = {"ratelimited", "rate_limited", "request_timeout", _DOWN}
_MAYBE_APPLIED = {"internal_error", "fatal_error"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_expired", "token_revoked", "account_inactive"}


class SlackApi:
    """Not slack-sdk's client, which reads an answer of any size."""

    def __init__(self, http: HttpClient, root: str, token: str) -> None:
        self.http = http
        self._root = root
        self._token = token

    async def call(self, method: str, token: str = "", /, **arguments: object) -> Json:
        """Return the answer, or raise `RequestFailed`. A refusal's text ends with Slack's code."""
        given = {name: value for name, value in arguments.items() if value is not None}
        body: Json = {"json": given}
        if not method.startswith("chat."):  # many of the others take only a form
            body = {
                "data": {k: v if isinstance(v, str) else json.dumps(v) for k, v in given.items()}
            }
        headers = {"Authorization": f"Bearer {token or self._token}"}
        answer = await self.http.request("POST", f"{self._root}/{method}", headers=headers, **body)
        if not (result := answer.json()).get("ok"):
            raise self._failure(answer, result)
        return result

    def _failure(self, answer: Response, body: Json) -> RequestFailed:
        reason = f"Slack answered {(code := body.get('error', ''))}"
        if code in _MAYBE_APPLIED:
            return RequestFailed(
                Unknown(f"Slack failed part of the way: {code}", server_error=True)
            )
        if code in _BAD_TOKEN:
            return RequestFailed(RetryLater(reason, account_wide=True), 401)
        if answer.status != 200 or not code:
            return RequestFailed(self.http.outcome_of_status(answer, code or "no reason given"))
        if code in _PASSING:
            return RequestFailed(
                RetryLater(reason, answer.retry_after_ms, account_wide=code == _DOWN)
            )
        scope = f"wants the scope {body['needed']} and " if "needed" in body else ""
        return RequestFailed(Refused(f"Slack {scope}answered {code}"))
