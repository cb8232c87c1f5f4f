"""Proves that a webhook call is the Bot Framework's, and is meant for this bot."""

import asyncio
from contextlib import suppress
from typing import Any

import jwt

from openclaw_service.channels.http import HttpClient, RequestFailed
from openclaw_service.channels.webhooks import Rejected
from openclaw_store import RetryLater
from openclaw_store.clock import DAY, MINUTE, Clock, Millis

CHANNEL_ID = "msteams"

_ISSUER = "https://api.botframework.com"
_LEEWAY_SECONDS = 300
_KEYS_LAST = DAY
_BETWEEN_FETCHES = MINUTE  # anyone can send a token that names an unknown key


class Verifier:
    def __init__(self, http: HttpClient, metadata_url: str, app_id: str, clock: Clock) -> None:
        self._http = http
        self._metadata_url = metadata_url
        self._app_id = app_id
        self._clock = clock
        self._keys: dict[str, jwt.PyJWK] = {}
        self._fetched_at: Millis = 0
        self._tried_at: Millis = 0
        self._fetching = asyncio.Lock()

    async def service_url(self, authorization: str) -> str:
        """The address that the token vouches for. Raises `Rejected` unless the token is sound."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise Rejected(401, "no bearer token")
        try:
            claims = jwt.decode(
                token,
                await self._key(jwt.get_unverified_header(token).get("kid", "")),
                algorithms=["RS256"],
                audience=self._app_id,
                issuer=_ISSUER,
                leeway=_LEEWAY_SECONDS,
                options={"require": ["exp", "serviceurl"]},
            )
        except jwt.PyJWTError as error:
            raise Rejected(401, f"the token is not valid: {type(error).__name__}") from None
        return str(claims["serviceurl"])

    async def fetch_keys(self) -> None:
        async with self._fetching:
            await self._fetch()

    async def _fetch(self) -> None:
        self._tried_at = self._clock.now()
        address = await self._published(self._metadata_url, "jwks_uri")
        self._keys = {
            key["kid"]: jwt.PyJWK(key, "RS256")
            for key in await self._published(address, "keys")
            if CHANNEL_ID in key.get("endorsements", [CHANNEL_ID])
        }
        self._fetched_at = self._tried_at

    async def _key(self, key_id: str) -> jwt.PyJWK:
        async with self._fetching:
            now = self._clock.now()
            is_due = key_id not in self._keys or now - self._fetched_at > _KEYS_LAST
            if is_due and now - self._tried_at >= _BETWEEN_FETCHES:
                with suppress(RequestFailed):  # the keys that we have still serve
                    await self._fetch()
        if key_id in self._keys:
            return self._keys[key_id]
        if self._fetched_at < self._tried_at:
            raise Rejected(503, "Microsoft's signing keys cannot be fetched")
        raise Rejected(401, "the token is not signed with a key of Teams")

    async def _published(self, url: str, field: str) -> Any:
        answer = await self._http.request("GET", url)
        if not (value := answer.json().get(field)):
            raise RequestFailed(
                RetryLater(f"Microsoft's signing keys are missing ({answer.status})")
            )
        return value
