"""`imsg rpc`, after its own documentation. The child is a relay to this object, over its pipes."""

import asyncio
import json
import sys
import uuid
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from openclaw_service.channels import build_channels
from openclaw_service.channels.contract import Shown
from openclaw_store.config import Config

ADA, BOT = "+15550100", "claw@example.com"
DIRECT = {"id": 1, "guid": f"iMessage;-;{ADA}", "identifier": ADA, "name": "", "is_group": False}
GROUP = {
    "id": 2,
    "guid": "iMessage;+;chat77",
    "identifier": "chat77",
    "name": "Engines",
    "is_group": True,
}
RELAY = """\
#!{python} -IS
import _socket, os, select, sys
assert sys.argv[1] == "rpc"
link = _socket.socket()
link.connect(("127.0.0.1", {port}))
link.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
onward = {{0: link.fileno(), link.fileno(): 1}}
while True:
    for source in select.select(list(onward), [], [])[0]:
        if not (data := os.read(source, 65536)):
            sys.exit("Messages went away" if source else 0)
        os.write(onward[source], data)
"""

TARGET = {"chat_id": int, "chat_guid": str, "chat_identifier": str}
SEND = TARGET | {"to": str, "text": str, "transport": str, "reply_to": str}
PARAMS = {
    "status": {},
    "chats.list": {"limit": int},
    "messages.history": {"chat_id": int, "limit": int, "attachments": bool},
    "messages.after": {"since_rowid": int, "limit": int, "attachments": bool},
    "watch.subscribe": {"since_rowid": int, "attachments": bool},
    "message.send_status": {"guid": str},
    "send": SEND | {"file": str},
    "typing": TARGET | {"to": str, "typing": bool},
}
BRIDGE_PARAMS = {
    "send.tracked": SEND | {"attempt_id": str},
    "tapback": TARGET | {"message_guid": str, "reaction": str, "emoji": str},
}


class RpcError(Exception):
    def __init__(self, code, message, data=None):
        self.error = {"code": code, "message": message, "data": data}


def delivery_error(code, disposition):
    data = {"retry_safe": disposition == "not_started", "disposition": disposition}
    return RpcError(code, "Delivery failed", data | {"detail": disposition})


REFUSALS = {
    "rate_limit": RpcError(-32000, "Server busy"),
    "unavailable": delivery_error(-32603, "not_started"),
    "refuse": RpcError(-32602, "Invalid params", "unknown chat"),
}


class FakeImsg:
    secrets = ()

    def __init__(self, folder, bridge=False):
        self.folder, self.bridge = folder, bridge
        self.rows, self.shown, self.calls = [], [], []
        self.methods = PARAMS | (BRIDGE_PARAMS if bridge else {})
        self.children = 0
        self.time = datetime.now(UTC) - timedelta(seconds=5)
        self._script = folder / "imsg"
        self._watchers = set()
        self._fault = None

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=2**20)
        port = self._server.sockets[0].getsockname()[1]
        self._script.write_text(RELAY.format(python=sys.executable, port=port))
        self._script.chmod(0o700)
        return self

    async def __aexit__(self, *error):
        self._server.close()

    def settings(self, **extra):
        roots = [str(self.folder / "*" / "Attachments")]
        files = {"includeAttachments": True, "attachmentRoots": roots}
        return {"cliPath": str(self._script)} | files | extra

    def channel(self, **extra):
        config = Config.model_validate({"channels": {"imessage": self.settings(**extra)}})
        return build_channels(config)[0]

    def params_of(self, method):
        return [params for name, params in self.calls if name == method]

    def add_row(self, text, chat=DIRECT, **fields):
        self.time += timedelta(milliseconds=1)
        row = {
            "id": self.rows[-1]["id"] + 1 if self.rows else 1,
            "guid": str(uuid.uuid4()).upper(),
            "chat_id": chat["id"],
            "chat_guid": chat["guid"],
            "chat_identifier": chat["identifier"],
            "chat_name": chat["name"],
            "is_group": chat["is_group"],
            "participants": [ADA],
            "sender": ADA,
            "destination_caller_id": BOT,
            "is_from_me": False,
            "text": text,
            "created_at": self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "attachments": [],
            "reactions": [],
        } | fields
        self.rows.append(row)
        self.notify("message", message=row)
        return row

    def notify(self, method, **params):
        for watcher in self._watchers:
            _write(watcher, method=method, params={"subscription": 1} | params)

    def overflow(self):
        self.notify("watch.overflow", resume_after_rowid=0, terminal=True)
        self._watchers.clear()

    def crash(self):
        for watcher in self._watchers:
            watcher.close()

    async def say(self, text, *, group=False, mention=False, reply_to=None, file=None):
        fields = {}
        if reply_to:
            parent = self._row(reply_to)
            fields |= {"thread_originator_guid": reply_to, "reply_to_guid": reply_to}
            fields |= {"reply_to_text": parent["text"], "reply_to_sender": parent["sender"]}
        if file:
            path = self.folder / "claw" / "Attachments" / "0a" / file.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
            text, fields["attachments"] = "\ufffc" + text, [_attachment(path, file.mime)]
        return self.add_row(text, GROUP if group else DIRECT, **fields)["guid"]

    async def send_as(self, kind, text, file):
        if kind == "voice":
            file = file._replace(name="Audio Message.caf", mime="")
        return await self.say(text, file=file)

    async def redeliver(self, platform_id):
        self.notify("message", message=self._row(platform_id))

    def spoil_next_send(self, fault):
        """Also takes an `RpcError`."""
        self._fault = fault

    @asynccontextmanager
    async def unreachable(self):
        hidden = self._script.rename(self.folder / "hidden")
        yield
        hidden.rename(self._script)

    def _row(self, guid):
        return next((row for row in self.rows if row["guid"] == guid), None)

    async def _serve(self, reader, writer):
        self.children += 1
        with suppress(ConnectionError):
            async for line in reader:
                request = json.loads(line)
                try:
                    result = self._answer(request["method"], request["params"], writer)
                    _write(writer, id=request["id"], result=result)
                except RpcError as failure:
                    _write(writer, id=request["id"], error=failure.error)
        self._watchers.discard(writer)
        writer.close()

    def _answer(self, method, params, writer):
        self.calls.append((method, params))
        if method not in self.methods:
            raise RpcError(-32601, "Method not found")
        if any(type(value) is not self.methods[method].get(key) for key, value in params.items()):
            raise RpcError(-32602, "Invalid params")
        match method:
            case "status":
                return {"bridge": {"ready": self.bridge}, "methods": list(self.methods)}
            case "watch.subscribe":
                self._watchers.add(writer)
                return {"subscription": 1, "buffer_limit": 256}
            case "chats.list":
                ids = dict.fromkeys(row["chat_id"] for row in self._by_time())
                chats = [chat for id in ids for chat in (DIRECT, GROUP) if chat["id"] == id]
                return {"chats": chats[: params["limit"]]}
            case "messages.history":
                rows = [row for row in self._by_time() if row["chat_id"] == params["chat_id"]]
                return {"messages": rows[: params["limit"]]}
            case "messages.after":
                return self._after(params["since_rowid"], params["limit"])
            case "message.send_status":
                fields = {"is_sent": True} if self._row(params["guid"]) else None
                state = "sent" if fields else "pending"
                return {"guid": params["guid"], "send_state": state, "status_fields": fields}
            case "send" | "send.tracked":
                return self._send(params)
        return {"ok": True}

    def _by_time(self):
        return sorted(self.rows, key=lambda row: row["created_at"], reverse=True)

    def _after(self, rowid, limit):
        if rowid < 0 or limit > 500:
            raise RpcError(-32602, "Invalid params")
        rest = [row for row in self.rows if row["id"] > rowid]
        page = rest[:limit]
        last = page[-1]["id"] if page else rowid
        return {"messages": page, "next_rowid": last, "has_more": len(rest) > limit}

    def _send(self, params):
        fault, self._fault = self._fault, None
        if refusal := fault if isinstance(fault, RpcError) else REFUSALS.get(fault):
            raise refusal
        if fault == "lose_request":
            raise ConnectionError
        (target,) = (params[key] for key in (*TARGET, "to") if key in params)
        chat = next((chat for chat in (DIRECT, GROUP) if target in chat.values()), None)
        reply_to = params.get("reply_to")
        if chat is None or (reply_to and not self.bridge):
            raise REFUSALS["refuse"]
        if self._row(params.get("attempt_id")) or (reply_to and not self._row(reply_to)):
            raise REFUSALS["unavailable"]
        row = self.add_row(params.get("text", ""), chat, is_from_me=True, sender=BOT)
        row["guid"] = params.get("attempt_id", row["guid"])
        shown = Shown(row["guid"], str(target), row["text"], reply_to)
        if "file" in params:
            shown.file = Path(params["file"]).read_bytes()
            row["attachments"] = [_attachment(Path(params["file"]), "")]
        self.shown.append(shown)
        if fault == "lose_answer":
            raise ConnectionError
        return {"ok": True, "id": row["id"], "guid": row["guid"]}


def _attachment(path, mime):
    return {
        "filename": str(path),
        "original_path": str(path),
        "transfer_name": path.name,
        "mime_type": mime,
        "total_bytes": path.stat().st_size,
        "missing": False,
    }


def _write(writer, **record):
    writer.write(json.dumps({"jsonrpc": "2.0"} | record).encode() + b"\n")
