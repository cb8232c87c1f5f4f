"""A small MCP server on standard input and output. Its arguments name extra tools."""

import json
import os
import sys

names = ["reply", "die", "grow", "variable", "look", *sys.argv[1:]]
SCHEMAS = {"untyped": {"oneOf": [{"required": ["id"]}], "required": None}, "bare": None}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def call(name, arguments):
    match name:
        case "reply":
            return arguments
        case "look":
            print("looking around", flush=True)
        case "die":
            os._exit(1)
        case "grow":
            names.append("grown")
            send(method="notifications/tools/list_changed")
        case "flood":
            stream = getattr(sys, arguments["stream"])
            for _ in range(arguments["times"]):
                stream.write(arguments["text"])
            stream.flush()
        case "halve":
            return text("a\ud83db")
        case "variable":
            return text(os.environ.get(arguments["name"], "unset"))
    return text(f"{name} in {os.getpid()}")


def page(start):
    tools = [
        {
            "name": name,
            "inputSchema": SCHEMAS.get(name, {"type": "object"}),
            "annotations": {"readOnlyHint": name == "look"}
            | ({"destructiveHint": name == "die"} if name in ("die", "grow") else {}),
        }
        for name in names[start : start + 3]
    ]
    return {"tools": tools} | ({"nextCursor": str(start + 3)} if names[start + 3 :] else {})


for request in map(json.loads, sys.stdin):
    params = request.get("params") or {}
    match request["method"]:
        case "initialize":
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "test", "version": "1"},
            }
        case "tools/list":
            result = page(int(params.get("cursor", 0)))
        case "tools/call":
            result = call(params["name"], params.get("arguments"))
        case _:
            if "id" in request:
                send(id=request["id"], error={"code": -32601, "message": "Method not found"})
            continue
    send(id=request["id"], result=result)
