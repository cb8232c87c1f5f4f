"""A tool's JSON Schema, in the forms that providers accept. The tool still checks its arguments."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from openclaw_service.models.answer import Json
from openclaw_store import ToolSpec

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = frozenset({*_COMBINATIONS, "not", "enum", "$ref"})
_MOST_REFERENCES = 100
_DEEPEST = 8


def function_of(tool: ToolSpec) -> Json:
    """A tool as OpenAI's protocols describe one."""
    return tool._asdict() | {"parameters": object_schema(tool.parameters)}


def object_schema(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """`schema` with no alternatives at its top level, where OpenAI and Anthropic refuse them."""
    if _NOT_AT_THE_TOP.isdisjoint(schema):
        return schema
    schema = _resolved(schema, schema)
    properties: Json = {}
    required = list(schema.get("required", ()))
    for keyword in _COMBINATIONS:
        for branch in (_resolved(each, schema) for each in schema.get(keyword, ())):
            for name, part in branch.get("properties", {}).items():
                known = properties.setdefault(name, part)
                properties[name] = part if known == part else {"anyOf": [known, part]}
            required += branch.get("required", ()) if keyword == "allOf" else ()
    flat = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    flat |= {"type": "object", "properties": properties | schema.get("properties", {})}
    return flat | ({"required": list(dict.fromkeys(required))} if required else {})


def plain_schema(schema: Json) -> Json:
    """`schema` in the few keywords that every server knows, with its references written out."""
    return _plain(schema, schema, 0, count())


def _plain(part: Any, root: Json, depth: int, serials: Iterator[int]) -> Json:
    schema = _resolved(part, root)
    branches = (_resolved(b, root) for keyword in _COMBINATIONS for b in schema.get(keyword, ()))
    schema = next((b for b in branches if b.get("type") != "null"), {}) | schema
    kind = schema.get("type") or ("object" if "properties" in schema else "string")
    if isinstance(kind, list):
        kind = next((name for name in kind if name != "null"), "string")
    plain: Json = {"type": kind}
    if "description" in schema:
        plain["description"] = schema["description"]
    values = schema.get("enum", [schema.get("const")])
    if kind == "string" and (values := [v for v in values if v and isinstance(v, str)]):
        plain["enum"] = values
    # References may form a circle.
    has_room = depth < _DEEPEST and ("$ref" not in schema or next(serials) < _MOST_REFERENCES)
    if kind == "array":
        plain["items"] = _plain(schema.get("items") if has_room else {}, root, depth + 1, serials)
    elif kind == "object":
        parts = schema.get("properties", {}) if has_room else {}
        plain["properties"] = {n: _plain(p, root, depth + 1, serials) for n, p in parts.items()}
        plain["required"] = [name for name in schema.get("required", ()) if name in parts]
    return plain


def _resolved(part: Any, root: Mapping[str, Any]) -> Json:
    """`part` laid over what it refers to, without the keywords whose values are malformed."""
    if not isinstance(part, Mapping):
        return {}
    target: Any = root if "$ref" in part else {}
    for step in str(part.get("$ref", "")).split("/")[1:]:
        target = target.get(step) if isinstance(target, Mapping) else None
    merged = {**target, **part} if isinstance(target, Mapping) else part
    kinds = dict.fromkeys((*_COMBINATIONS, "required", "enum"), list) | {"properties": dict}
    return {
        key: value for key, value in merged.items() if isinstance(value, kinds.get(key, object))
    }
