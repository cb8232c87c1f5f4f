"""The text of a first config, and putting it in place in one step."""

import itertools
import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from openclaw_service.cli.setup.model import Model
from openclaw_service.cli.setup.telegram import Bot
from openclaw_store import InvalidRequest

_OPENING = """\
// The config of openclaw-store, in JSON5. docs/config-reference.md lists every key.
// A running gateway applies edits by itself; channels and ports change at its next start.
{"""
_INCLUDE = """\
  // Keys and tokens are in this file, so that you can show the rest.
  $include: {name},
"""
_AGENTS = """\
  agents: {{
    defaults: {{
      model: {ref},
      // systemPrompt: "You are a friendly assistant. Be brief.",
    }},
  }},
"""
_PROVIDER = """\
  models: {{
    providers: {{
      {provider}: {{
        baseUrl: {url},
        // Long chats are summarised to fit the model's window. Unset, it counts as 200000 tokens.
        // models: [{{ id: {id}, contextWindow: 32768 }}],
      }},
    }},
  }},
"""
_TELEGRAM = """\
  channels: {{
    telegram: {{{api_root}
      // A stranger gets a code, and no answer until `openclaw-store pairing approve`.
      dmPolicy: "pairing",
{access}
    }},
  }},
"""
_OWNER_ACCESS = """\
      // These ids need no code, and can also mention the bot in a group.
      allowFrom: [{owner}],"""
_NO_GROUPS = """\
      // docs/access.md says how to let groups in.
      groupPolicy: "disabled","""
_OWNER = """\
  // An owner has every command, and shares one session with the terminal and the browser.
  commands: {{ ownerAllowFrom: ["telegram:{owner}"] }},
"""
_CLOSING = """\
  messages: {
    // Wait this long for more, so that a burst of texts gets one answer.
    // inbound: { debounceMs: 2000 },

    // What a message does during an answer: steer, followup, collect or interrupt.
    // queue: { mode: "collect" },
  },

  // The HTTP API and the Control UI listen on 127.0.0.1.
  // gateway: { port: 8789 },
}
"""


def write_config(
    path: Path, model: Model, bot: Bot | None, *, replacing: bool
) -> tuple[Path | None, Path | None]:
    """Returns the file of secrets and the earlier config's copy, where there is one.

    Only the last step touches an existing file, so the earlier config keeps its own secrets.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as undo:
        secrets_file = copy = None
        if secrets := _secrets(model, bot):
            text = f"// Included by {json.dumps(path.name)}. Keep it private.\n{secrets}\n"
            secrets_file = _create(path.with_name("secrets.json5"), text.encode(), undo)
        text = _config(model, bot, secrets_file)
        staged = _create(path.with_name(f"{path.name}.new"), text.encode(), undo)
        if path.exists():
            if not replacing:
                raise InvalidRequest(f"{path} was created meanwhile. Run `init` again.")
            copy = _create(path.with_name(f"{path.name}.bak"), path.read_bytes(), undo)
        kept = undo.pop_all()  # Before the rename: a config must never be without its secrets.
    try:
        staged.replace(path)
    except OSError:
        kept.close()
        raise
    return secrets_file, copy


def _create(wanted: Path, content: bytes, undo: ExitStack) -> Path:
    """A new private file, numbered if the name is taken."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    path = next(p for p in itertools.chain([wanted], numbered) if not os.path.lexists(p))
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        undo.callback(path.unlink)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return path


def _secrets(model: Model, bot: Bot | None) -> str:
    tree: dict[str, Any] = {}
    if model.api_key:
        tree["models"] = {"providers": {model.provider: {"apiKey": model.api_key}}}
    if bot:
        tree["channels"] = {"telegram": {"botToken": bot.token}}
    return json.dumps(tree, indent=2) if tree else ""


def _config(model: Model, bot: Bot | None, secrets_file: Path | None) -> str:
    parts = [_OPENING]
    if secrets_file:
        parts.append(_INCLUDE.format(name=json.dumps(secrets_file.name)))
    parts.append(_AGENTS.format(ref=json.dumps(model.ref)))
    if model.base_url:
        url, model_id = json.dumps(model.base_url), json.dumps(model.ref.partition("/")[2])
        parts.append(_PROVIDER.format(provider=model.provider, url=url, id=model_id))
    if bot:
        api_root = f"\n      apiRoot: {json.dumps(bot.api_root)}," if bot.api_root else ""
        access = _OWNER_ACCESS.format(owner=bot.owner) if bot.owner else _NO_GROUPS
        parts.append(_TELEGRAM.format(api_root=api_root, access=access))
    if bot and bot.owner:
        parts.append(_OWNER.format(owner=bot.owner))
    return "\n".join([*parts, _CLOSING])
