"""What an installation uses that does not carry over, and what to do instead."""

from collections.abc import Iterable, Iterator

from openclaw_service.importing.files import dig, table_in, text_in
from openclaw_service.importing.installation import NOT_CHANNELS, Installation
from openclaw_store.config import BUILT_IN_PLATFORMS
from openclaw_store.text import cut

_HEARTBEAT = "Set agents.defaults.heartbeat in the config; it is off otherwise."
_SKILLS = (
    "Put their instructions in the workspace's AGENTS.md, and their programs in an MCP server."
)
_TOOLS = "Add MCP servers that do the same under mcp.servers. Their past calls are imported."
_CREDENTIALS = (
    "Put API keys in the environment or in models.providers. A subscription login cannot be used."
)
_WHATSAPP = "Set up a number on Meta's Cloud API; see docs/channels/whatsapp.md."
_CHANNELS = "Write a channel of your own; see docs/library.md. Their transcripts are imported."
_CREDENTIAL_FILES = ("agents/*/agent/auth*.json", "credentials/oauth.json")


def leftovers(source: Installation, tools: set[str], stores_credentials: bool) -> dict[str, str]:
    def has(*patterns: str) -> bool:
        return any(any(source.folder.glob(pattern)) for pattern in patterns)

    channels = {
        name
        for name, settings in table_in(source.config, "channels").items()
        if name not in (*BUILT_IN_PLATFORMS, *NOT_CHANNELS)
        if dig(settings, "enabled") is not False
    }
    has_credentials = stores_credentials or source.stores_secrets or has(*_CREDENTIAL_FILES)
    found = [
        (_has_heartbeat(source) and "the heartbeat", _HEARTBEAT),
        (_listed("skills", _skills(source)), _SKILLS),
        (_listed("built-in tools", (t for t in tools if "__" not in t and t != "message")), _TOOLS),
        (has_credentials and "stored credentials", _CREDENTIALS),
        (has("credentials/whatsapp/*/creds.json") and "WhatsApp QR sessions", _WHATSAPP),
        (_listed("channels", channels), _CHANNELS),
    ]
    return {what: instead for what, instead in found if what}


def _listed(kind: str, names: Iterable[str]) -> str:
    listing = ", ".join(sorted(set(names)))
    return listing and f"{kind} ({cut(listing, 200)})"


def _has_heartbeat(source: Installation) -> bool:
    if every := text_in(source.config, "agents", "defaults", "heartbeat", "every"):
        return every.rstrip("smh") != "0"
    has_checklist = any(source.folder.glob("workspace*/HEARTBEAT.md"))
    return has_checklist or any(text_in(job, "name").startswith("heartbeat") for job in source.jobs)


def _skills(source: Installation) -> Iterator[str]:
    for pattern in ("skills/*/SKILL.md", "workspace*/skills/*/SKILL.md"):
        yield from (path.parent.name for path in source.folder.glob(pattern))
    for name, settings in table_in(source.config, "skills", "entries").items():
        if dig(settings, "enabled") is not False:
            yield name
