"""What the protocols share in sending a history, whichever models wrote it."""

from base64 import b64encode

from pydantic_core import from_json

from openclaw_service.models.answer import Json
from openclaw_store import Entry, ModelRequest, ToolCall


def replay_of(entry: Entry, request: ModelRequest) -> Json:
    """What was stored to be sent back, if this is the model that asked for it."""
    if isinstance(entry.replay, dict) and entry.model == request.model.ref:
        return entry.replay
    return {}


def with_calls(output: list[Json], calls: list[Json], call_type: str) -> list[Json] | None:
    """A replayed output with the entry's calls, whose ids may have been repaired since."""
    if sum(item["type"] == call_type for item in output) != len(calls):
        return None
    ours = iter(calls)
    return [item | next(ours) if item["type"] == call_type else item for item in output]


def arguments_of(call: ToolCall) -> Json:
    """Empty if the model wrote anything but a JSON object, which servers refuse to take back."""
    try:
        arguments = from_json(call.arguments, allow_inf_nan=False)
    except ValueError:
        return {}
    return arguments if isinstance(arguments, dict) else {}


def arguments_text(call: ToolCall) -> str:
    return call.arguments if arguments_of(call) else "{}"


def images_of(entry: Entry, request: ModelRequest) -> list[tuple[str, str]]:
    """The type and Base64 content of each image to send with `entry`."""
    return [
        (media.mime, b64encode(request.images[media.file]).decode())
        for media in entry.media
        if media.file in request.images
    ]


def image_urls(entry: Entry, request: ModelRequest) -> list[str]:
    return [f"data:{mime};base64,{content}" for mime, content in images_of(entry, request)]
