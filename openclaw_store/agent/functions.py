"""Typed Python functions as tools."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, overload

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from openclaw_store.agent.history import MAX_TOOL_NAME, tool_name
from openclaw_store.agent.model import ToolSpec
from openclaw_store.agent.tool import ToolContext, ToolError, ToolResult
from openclaw_store.clock import Millis
from openclaw_store.errors import ConfigError
from openclaw_store.values.inbound import File

P = ParamSpec("P")
R = TypeVar("R")


class FunctionTool(Generic[P, R]):
    """A `Tool` made from a function's name, docstring and annotations. It can still be called."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str | None = None,
        idempotent: bool = False,
        approval: bool = False,
        timeout_ms: Millis | None = None,
    ) -> None:
        name = name or getattr(function, "__name__", "")
        if name != tool_name(name):
            raise ConfigError(
                f"{name!r} cannot name a tool. Give it up to {MAX_TOOL_NAME} ASCII letters, "
                "digits, _ and -, with tool(function, name=...)"
            )
        self.idempotent = idempotent
        self.approval = approval
        self.timeout_ms = timeout_ms
        self._function = function
        parameters = inspect.signature(function, eval_str=True).parameters.values()
        self._context_names = [p.name for p in parameters if p.annotation in _CONTEXT_TYPES]
        fields = {
            _FIELD + p.name: _field(name, p)
            for p in parameters
            if p.name not in self._context_names
        }
        try:
            self._arguments = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
            schema = self._arguments.model_json_schema()
        except PydanticUserError as error:
            raise ConfigError(
                f"the parameters of the tool {name} cannot be written as JSON Schema; annotate "
                f"them with types that pydantic knows. {error.message}"
            ) from error
        self.spec = ToolSpec(name, inspect.getdoc(function) or "", schema)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    async def call(self, arguments: Mapping[str, Any], context: ToolContext) -> ToolResult:
        try:
            checked = self._arguments.model_validate(arguments)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Invalid arguments. {'; '.join(faults)}") from error
        keywords = {field.removeprefix(_FIELD): value for field, value in checked}
        keywords |= dict.fromkeys(self._context_names, context)
        bound: Callable[[], object] = partial(self._function, **keywords)
        if inspect.iscoroutinefunction(self._function):
            value = bound()
        else:
            async with context.clock.busy():
                value = await _on_own_thread(bound)
        return _as_result(await value if inspect.isawaitable(value) else value)


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    name: str | None = None,
    idempotent: bool = False,
    approval: bool = False,
    timeout_ms: Millis | None = None,
) -> FunctionTool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    idempotent: bool = False,
    approval: bool = False,
    timeout_ms: Millis | None = None,
) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a function a tool.

    An `idempotent` one is called again if a crash cut it short. With `approval`, each call waits
    for an owner's.
    """
    return FunctionTool(function, **options) if function else partial(FunctionTool, **options)


_CONTEXT_TYPES = (ToolContext, ToolContext | None)
_FIELD = "argument_"
"""Keeps parameters such as `json` or `schema` from clashing with pydantic's own attributes."""


def _field(name: str, parameter: inspect.Parameter) -> Any:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise ConfigError(
            f"the tool {name} takes {parameter}, which a model cannot fill; "
            "use parameters that can be passed by name"
        )
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[annotation, Field(alias=parameter.name)], default


async def _on_own_thread(function: Callable[[], object]) -> object:
    """Not in a pool: a tool that hangs must hold up neither other sessions nor the exit."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function())
        except StopIteration as error:  # asyncio's futures refuse to carry this one
            outcome.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _as_result(value: object) -> ToolResult:
    match value:
        case ToolResult():
            return value
        case File():
            return ToolResult("", files=(value,))
        case str():
            return ToolResult(value)
        case None:
            return ToolResult("Done.")
    return ToolResult(to_json(value, serialize_unknown=True).decode())
