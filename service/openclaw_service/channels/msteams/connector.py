"""Calls to the Bot Connector, which take a token that the bot gets by signing in."""

import asyncio
from urllib.parse import quote

from yarl import URL

from openclaw_service.channels.http import (
    Failure,
    HttpClient,
    RequestFailed,
    Response,
    is_own_address,
)
from openclaw_service.channels.msteams import TeamsSettings
from openclaw_store import Refused, RetryLater, Unknown
from openclaw_store.clock import MINUTE, SECOND, Clock, Millis

_GLOBAL_SERVICE_URL = "https://smba.trafficmanager.net/teams"
# No wildcard for trafficmanager.net: any Azure customer can have a name there.
_HOSTS = ("smba.trafficmanager.net", "smba.*.teams.microsoft.com")
_SCOPE = "https://api.botframework.com/.default"
_RENEW_EARLY = 5 * MINUTE


class Connector:
    def __init__(self, settings: TeamsSettings, app_id: str, password: str) -> None:
        self.app_id, self._password = app_id, password
        self.http = HttpClient("Teams", secrets=[password])
        self.default_url = settings.service_url or _GLOBAL_SERVICE_URL
        self.clock = Clock()
        tenant = settings.tenant_id or "botframework.com"
        self._token_url = (
            settings.token_url or f"https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
        )
        self._token = ""
        self._renew_at: Millis = 0
        self._signing_in = asyncio.Lock()

    def may_see_token(self, url: str) -> bool:
        return is_own_address(url, _HOSTS, self.default_url)

    async def authorization(self) -> dict[str, str]:
        async with self._signing_in:
            if self.clock.now() >= self._renew_at:
                await self.sign_in()
        return {"Authorization": f"Bearer {self._token}"}

    async def sign_in(self) -> None:
        form = {
            "grant_type": "client_credentials",
            "client_id": self.app_id,
            "client_secret": self._password,
            "scope": _SCOPE,
        }
        answer = await self.http.request("POST", self._token_url, data=form)
        body = answer.json()
        if "access_token" not in body:
            detail = body.get("error_description", "no token").partition(" Trace ID")[0]
            raise RequestFailed(self.http.outcome_of_status(answer, detail), answer.status)
        self._token = body["access_token"]
        self._renew_at = self.clock.now() + int(body["expires_in"]) * SECOND - _RENEW_EARLY

    async def call(self, verb: str, service_url: str, *path: str, body: object = None) -> Response:
        """`path` is what follows `/v3/conversations`. Raises `RequestFailed`."""
        if not self.may_see_token(service_url):
            raise RequestFailed(Refused("the chat's service is not one of Teams"))
        parts = "/".join(quote(part, safe="") for part in path)
        url = URL(f"{service_url.rstrip('/')}/v3/conversations/{parts}", encoded=True)
        answer = await self._request(verb, url, body)
        if answer.status == 401:  # the token was withdrawn before its time
            self._renew_at = 0
            answer = await self._request(verb, url, body)
        if answer.status >= 300:
            raise RequestFailed(self._outcome_of(answer))
        return answer

    async def _request(self, verb: str, url: URL, body: object) -> Response:
        try:
            headers = await self.authorization()
        except (
            RequestFailed
        ) as failure:  # nothing has gone out, and the operator can renew a secret
            raise RequestFailed(
                RetryLater(f"cannot sign in: {failure}", account_wide=True)
            ) from None
        return await self.http.request(verb, url, headers=headers, json=body)

    def _outcome_of(self, answer: Response) -> Failure:
        error = answer.json().get("error")
        said = [error.get("code"), error.get("message")] if isinstance(error, dict) else []
        outcome = self.http.outcome_of_status(answer, ": ".join(filter(None, said)))
        if answer.status == 408:  # here it is the connector that has waited in vain
            return Unknown(outcome.reason)
        return RetryLater(outcome.reason) if answer.status == 412 else outcome
