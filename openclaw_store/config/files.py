"""Reading a config's JSON5 files, with their `$include`s put in place."""

import os
import re
from pathlib import Path

import pyjson5

from openclaw_store.errors import ConfigError
from openclaw_store.limits import MAX_JSON_DEPTH

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_INCLUDE_DEPTH = 10
MAX_INCLUDES = 500

_INCLUDE = "$include"
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_COMMENT = r"//[^\r\n\u2028\u2029]*+|/\*.*?\*/"
_TOKEN = re.compile(rf"""{_COMMENT}|{_STRING}|[{{}}:]|[^\s{{}}\[\]:,/"']++""", re.DOTALL)


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ConfigError(f"cannot read {path}: {cause}") from None
    if len(text.encode()) > MAX_FILE_BYTES:
        raise ConfigError(f"{path} is over the limit of 2 MB; split it up with {_INCLUDE}")
    return text


def read_tree(path: Path) -> tuple[object, list[Path]]:
    """The content of the main config file, and every file that it was made from."""
    files = [path]
    root = path.parent.resolve()

    def expand(value: object, chain: tuple[Path, ...], depth: int) -> object:
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_JSON_DEPTH:
            raise ConfigError(f"{chain[-1]} is nested over {MAX_JSON_DEPTH} levels deep")
        if isinstance(value, list):
            return [expand(item, chain, depth + 1) for item in value]
        own = {k: expand(item, chain, depth + 1) for k, item in value.items() if k != _INCLUDE}
        if _INCLUDE not in value:
            return own
        content: object = {}
        for target in _targets(value[_INCLUDE], chain, root):
            files.append(target)
            if len(files) > MAX_INCLUDES + 1:
                raise ConfigError(f"{path} includes files over {MAX_INCLUDES} times; join some")
            content = _merged(content, expand(_decode(target), (*chain, target), depth))
        if own and not isinstance(content, dict):
            raise ConfigError(f"{chain[-1]}: keys beside {_INCLUDE} need it to name an object")
        return _merged(content, own) if own else content

    return expand(_decode(path), (path,), 0), files


def _targets(names: object, chain: tuple[Path, ...], root: Path) -> list[Path]:
    targets = []
    for name in names if isinstance(names, list) else [names]:
        if not isinstance(name, str) or "\0" in name:
            raise ConfigError(f"{chain[-1]}: {_INCLUDE} takes a file's name, or a list of them")
        where = f"{chain[-1]} includes {name}"
        target = chain[-1].parent / name
        if not (os.access(target, os.F_OK) and target.is_file()):
            raise ConfigError(f"{where}, but there is no file {target}")
        target = target.resolve()
        if not target.is_relative_to(root):
            raise ConfigError(f"{where}, which is outside {root}; move it there")
        if target in (file.resolve() for file in chain):
            cycle = " -> ".join(file.name for file in (*chain, target))
            raise ConfigError(f"{where}, which makes a cycle: {cycle}")
        if len(chain) > MAX_INCLUDE_DEPTH:
            raise ConfigError(f"{where}, which is over {MAX_INCLUDE_DEPTH} includes deep")
        targets.append(target)
    return targets


def _merged(earlier: object, later: object) -> object:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merged(earlier.get(key), value) for key, value in later.items()}
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    return later


def _decode(path: Path) -> object:
    text = read_text(path)
    try:
        content = pyjson5.decode(text, maxdepth=MAX_JSON_DEPTH)
    except pyjson5.Json5DecoderException as error:
        # The parser's own message quotes the file, where a secret may stand.
        near = re.search(r"near (\d+)", str(error.message))
        line = _line(text, int(near[1]) - 1 if near else 0)
        raise ConfigError(f"{path}, line {line}: {_syntax_advice(error)}") from None
    _refuse_repeated_keys(path, text)
    return content


def _syntax_advice(error: pyjson5.Json5DecoderException) -> str:
    if isinstance(error, pyjson5.Json5NestingTooDeep):
        return f"nested over {MAX_JSON_DEPTH} levels deep"
    if isinstance(error, pyjson5.Json5ExtraData):
        return "the config ends here, but text follows; look for a closing brace too many"
    if "No JSON data" in str(error.message):
        return "the file is empty; write {} for a config with no settings"
    if "NumericLiteral" in str(error.message):
        return "a value is neither a number nor in quotes"
    if isinstance(error, pyjson5.Json5EOF):
        return "what opens here is never closed; the file is cut off, or lacks a quote or a bracket"
    return (
        "this is not JSON5; look for a missing comma or colon, a single backslash, "
        "or text or an id without straight quotes"
    )


def _refuse_repeated_keys(path: Path, text: str) -> None:
    """The parser keeps only the last, so a pasted section would silently undo an earlier one."""
    open_objects: list[set[str]] = []
    key = ""
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[0] == ":":
            if key in open_objects[-1]:
                line = _line(text, token.start())
                raise ConfigError(f"{path}, line {line}: {key!r} is set twice; join the two")
            open_objects[-1].add(key)
        elif not token[0].startswith("/"):
            key = token[0].strip("\"'")


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, max(offset, 0)) + 1
