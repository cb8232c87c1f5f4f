"""OpenClaw's transcript events, and the entries that they become."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AliasPath,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticUseDefault

from openclaw_store.agent.details import stored_details
from openclaw_store.clock import SECOND, Millis
from openclaw_store.redaction import Redactor
from openclaw_store.values.inbound import Unicode, well_formed
from openclaw_store.values.transcript import Entry, ToolCall, Usage


def _or_default(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A bad number must not cost the turn. JavaScript writes NaN as null."""
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


_LENIENT = WrapValidator(_or_default)
_EARLIEST = datetime.fromisoformat("2000-01-01T00:00Z")

Count = Annotated[int, Field(ge=0, lt=2**40), _LENIENT]
Time = Annotated[Annotated[AwareDatetime, Field(gt=_EARLIEST)] | None, _LENIENT]

_TEXTUAL = ("text", "thinking", "toolCall")


def _at(default: object, first: str, second: str) -> Any:
    return Field(default, validation_alias=AliasPath(first, second))


class _OldRecord(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, coerce_numbers_to_str=True)


class Part(_OldRecord):
    type: Unicode
    text: Unicode | None = None
    thinking: Unicode | None = None
    id: Unicode = ""
    name: Unicode = ""
    arguments: Any = None


class OldUsage(_OldRecord):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    reasoning_tokens: Count = 0
    cost: Annotated[float, Field(gt=0, allow_inf_nan=False), _LENIENT] = _at(0, "cost", "total")
    """OpenClaw writes zero for a model that has no rates."""

    def usage(self) -> Usage | None:
        counts = (self.input, self.output, self.cache_read, self.cache_write)
        return Usage(*counts, self.reasoning_tokens, self.cost or None) if any(counts) else None


class Provenance(_OldRecord):
    sender_id: Unicode | None = None
    sender_name: Unicode | None = None
    sender_is_owner: bool = False
    plugin_id: Unicode | None = _at(None, "senderIdentity", "pluginId")
    account_id: Unicode | None = _at(None, "senderIdentity", "accountId")
    channel: Unicode | None = _at(None, "transport", "channel")
    run_id: str | None = None
    media: list[Any] | None = None


class OldMessage(_OldRecord):
    role: Literal["user", "assistant", "toolResult", "custom", "bashExecution"]
    content: list[Part] | Unicode | None = None
    timestamp: Time = None
    provenance: Provenance = Field(Provenance(), alias="__openclaw")
    exclude_from_context: bool = False

    sender_id: Unicode | None = None
    sender_name: Unicode | None = None
    source_channel: Unicode | None = None

    provider: Unicode | None = None
    model: Unicode | None = None
    usage: OldUsage | None = None

    tool_call_id: Unicode | None = None
    tool_name: Unicode | None = None
    is_error: bool = False
    details: Any = None

    custom_type: str | None = None
    command: Unicode = ""
    output: Unicode = ""

    @property
    def parts(self) -> list[Part]:
        return self.content if isinstance(self.content, list) else []

    @property
    def text(self) -> str:
        if self.role == "bashExecution":
            return f"$ {self.command}\n{self.output}"
        if isinstance(self.content, str):
            return self.content
        texts = [part.text for part in self.parts if part.type == "text" and part.text]
        files = [f"[{part.type} not imported]" for part in self.parts if part.type not in _TEXTUAL]
        return "\n".join([*texts, *files])

    @property
    def has_files(self) -> bool:
        return bool(self.provenance.media) or any(p.type not in _TEXTUAL for p in self.parts)

    @property
    def is_mirror(self) -> bool:
        """No model wrote it: it is the gateway's copy of something that it sent."""
        return self.role == "assistant" and self.provider == "openclaw"

    def entry(self, redact: Redactor) -> Entry:
        if self.role == "toolResult":
            return Entry(
                "tool",
                self.text,
                call_id=self.tool_call_id,
                tool_name=self.tool_name,
                is_error=self.is_error,
                details=stored_details(self.details, redact),
            )
        if self.role != "assistant":
            return Entry("user", self.text)
        return Entry(
            "assistant",
            self.text,
            reasoning="\n".join(part.thinking for part in self.parts if part.thinking) or None,
            tool_calls=tuple(_call(part) for part in self.parts if part.type == "toolCall"),
            model="/".join(filter(None, (self.provider, self.model))) or None,
            usage=self.usage.usage() if self.usage else None,
        )


class OldEvent(_OldRecord):
    type: str
    id: Unicode = ""
    timestamp: Time = None
    message: OldMessage | None = None
    summary: Unicode = ""
    first_kept_entry_id: Unicode = ""

    @classmethod
    def read(cls, line: bytes | str) -> "OldEvent":
        # Pydantic's own parser refuses the half emoji that JavaScript leaves when it cuts text.
        fields = json.loads(line)
        if fields["type"] == "custom_message":
            fields["message"] = fields | {"role": "custom"}
        elif fields["type"] == "branch_summary":
            fields["message"] = {"role": "custom", "content": fields.get("summary")}
        return cls.model_validate(fields)

    @property
    def at(self) -> Millis | None:
        time = self.timestamp or (self.message and self.message.timestamp)
        return round(time.timestamp() * SECOND) if time else None


def _call(part: Part) -> ToolCall:
    given = part.arguments
    arguments = given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
    return ToolCall(part.id, part.name, well_formed(arguments))
