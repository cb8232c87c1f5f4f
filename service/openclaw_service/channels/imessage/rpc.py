"""The `imsg rpc` child process, which speaks JSON-RPC, one object a line."""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from openclaw_service.channels.http import Failure, Json, RequestFailed
from openclaw_store import Refused, RetryLater, Unknown

_CALL_SECONDS = 150  # AppleScript can take minutes over a file
_EXIT_SECONDS = 2
_MAX_LINE_BYTES = 64_000_000  # a page of history is one line

_BUSY, _NO_DATABASE, _NO_BRIDGE, _SENDS_BLOCKED = -32000, -32002, -32003, -32004
_NO_METHOD, _BAD_PARAMS = -32601, -32602


class Rpc:
    """Starts the child at the first call, and again at the first call after it has ended."""

    def __init__(self, command: list[str], owner: str) -> None:
        self.on_notice: Callable[[Json], None] = lambda notice: None
        """Hears each notification, and the child's end as the method `exit`."""
        self._command = command
        self._owner = owner
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._child: tuple[Process, asyncio.Task[None]] | None = None
        self._changing = asyncio.Lock()

    async def call(self, method: str, **params: object) -> Json:
        """Return the result, or raise `RequestFailed`."""
        stdin = cast(asyncio.StreamWriter, (await self._running()).stdin)
        number = next(self._ids)
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            stdin.write(json.dumps(request).encode() + b"\n")
            async with asyncio.timeout(_CALL_SECONDS):
                response = await self._waiting[number]
        except TimeoutError:
            await self.close()
            raise RequestFailed(Unknown(f"imsg did not answer in {_CALL_SECONDS} s")) from None
        finally:
            del self._waiting[number]
        if error := response.get("error"):
            if error.get("code") == _SENDS_BLOCKED:  # only a new child sends again
                await self.close()
            raise RequestFailed(_outcome_of(error, method))
        return cast(Json, response["result"])

    async def close(self) -> None:
        async with self._changing:
            if self._child:
                process, reader = self._child
                await _stop(process)
                await asyncio.wait([reader], timeout=_EXIT_SECONDS)

    async def _running(self) -> Process:
        async with self._changing:
            if self._child is None or self._child[1].done():
                try:
                    process = await asyncio.create_subprocess_exec(
                        *self._command, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=_MAX_LINE_BYTES
                    )
                except OSError as error:
                    cure = f"Install imsg, or set {self._owner}.cliPath."
                    reason = f"cannot start {self._command[0]}: {error.strerror}. {cure}"
                    raise RequestFailed(RetryLater(reason, account_wide=True)) from None
                self._child = process, asyncio.create_task(self._read(process))
            return self._child[0]

    async def _read(self, process: Process) -> None:
        last_words = asyncio.create_task(_tail(cast(asyncio.StreamReader, process.stderr)))
        with suppress(ValueError):  # a line past the limit
            async for line in cast(asyncio.StreamReader, process.stdout):
                self._dispatch(line)
        await _stop(process)
        reason = f"imsg exited with status {process.returncode}"
        with suppress(TimeoutError):
            if said := await asyncio.wait_for(last_words, _EXIT_SECONDS):
                reason += f": {said}"
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(RequestFailed(Unknown(reason)))
        self.on_notice({"method": "exit", "params": {"error": {"message": reason}}})

    def _dispatch(self, line: bytes) -> None:
        try:
            record = json.loads(line)
        except ValueError:
            return  # a wrapper script's banner
        match record:
            case {"id": int(number)} if number in self._waiting:
                if not self._waiting[number].done():
                    self._waiting[number].set_result(record)
            case {"method": str()}:
                self.on_notice(record)


async def _stop(process: Process) -> None:
    """At the end of its input imsg finishes what it has accepted, and exits."""
    cast(asyncio.StreamWriter, process.stdin).close()
    try:
        async with asyncio.timeout(_EXIT_SECONDS):
            await process.wait()
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()


async def _tail(stream: asyncio.StreamReader) -> str:
    tail = b""
    while part := await stream.read(4096):
        tail = (tail + part)[-300:]
    return " ".join(tail.decode(errors="replace").split())


def _outcome_of(error: Json, method: str) -> Failure:
    code, data = error.get("code"), error.get("data")
    delivery = data if isinstance(data, dict) else {"detail": data}
    reason = ": ".join(filter(None, ("imsg", error.get("message"), delivery.get("detail"))))
    if code in (_BUSY, _NO_DATABASE, _NO_BRIDGE, _SENDS_BLOCKED) or delivery.get("retry_safe"):
        return RetryLater(reason, account_wide=code in (_NO_DATABASE, _SENDS_BLOCKED))
    if code == _NO_METHOD:
        return Refused(f"this imsg has no {method}. Upgrade it to 0.15 or later.")
    return Refused(reason) if code == _BAD_PARAMS else Unknown(reason)
