"""What `doctor` checks. Nothing here connects to a platform or a provider, or changes a file."""

import shlex
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from openclaw_service import home
from openclaw_service.channels import build_channels, unserved
from openclaw_service.cli.inspecting import live_status
from openclaw_service.models.providers import endpoint_of
from openclaw_store.config import Config, Policies, load_config
from openclaw_store.config.policy import NO_OVERRIDES
from openclaw_store.errors import GatewayError, RunError
from openclaw_store.reading import Reader
from openclaw_store.reading.invariants import INVARIANTS, violations
from openclaw_store.reading.snapshot import snapshot
from openclaw_store.store.media import media_folder_of

Level = Literal["ok", "warning", "fault"]


class Finding(NamedTuple):
    level: Level
    check: str
    detail: str


def examine(config_file: Path | None, database: Path) -> Iterator[Finding]:
    yield from _guarded("config", _config(config_file))
    if database == home.default_database() and not database.exists():
        yield Finding("ok", "database", f"None yet; `serve` will create {database}.")
        return
    yield from _guarded("database", _database(database))
    yield from _guarded("gateway", _gateway(database, config_file))


def _guarded(check: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """An error ends its own group of checks, and no other."""
    try:
        yield from findings
    except (GatewayError, OSError) as error:
        yield Finding("fault", check, str(error))


def _config(file: Path | None) -> Iterator[Finding]:
    config, files, warnings = load_config(file, home.state_folder())
    yield Finding("ok", "config", str(files[0]) if files[0].exists() else "None; defaults apply.")
    yield from (Finding("warning", "config", warning) for warning in warnings)
    yield from _exposed("warning", [path for path in files if _holds_secret(path, config)])
    yield from _models(config)
    yield from _guarded("channels", _channels(config))


def _holds_secret(path: Path, config: Config) -> bool:
    content = path.read_text(errors="replace") if path.is_file() else ""
    return any(secret in content for secret in config.secrets() if secret)


def _models(config: Config) -> Iterator[Finding]:
    policies = Policies(config)
    runs = (policies.run(agent, NO_OVERRIDES) for agent in policies.agent_ids)
    for ref, name in {m.ref: m.provider for run in runs for m in run.models}.items():
        provider = config.models.provider(name)
        if provider and provider.api == "demo":
            yield Finding("warning", "model", f"{ref} only echoes; `openclaw-store init` sets one.")
            continue
        try:
            endpoint_of(name, provider)
            yield Finding("ok", "model", f"{ref} has what it needs to be called.")
        except RunError as error:
            yield Finding("fault", "model", f"{ref}: {error.detail}")


def _channels(config: Config) -> Iterator[Finding]:
    channels = build_channels(config)
    names = [f"{channel.name} ({channel.account})" for channel in channels]
    yield Finding("ok", "channels", ", ".join(["local", *names]))
    yield from (Finding("warning", "channels", each) for each in unserved(config, channels))


def _database(path: Path) -> Iterator[Finding]:
    with snapshot(path) as database:
        verdicts = [verdict for (verdict,) in database.execute("PRAGMA integrity_check(3)")]
        if verdicts != ["ok"]:
            damage = f"{path} is damaged ({'; '.join(verdicts)}). `restore` a backup."
            yield Finding("fault", "database", damage)
            return
        yield Finding("ok", "database", f"{path} is intact.")
        orphaned = {table for table, *_ in database.execute("PRAGMA foreign_key_check")}
        broken = [f"Rows of {table} belong to no session" for table in sorted(orphaned)]
        broken += map(str, violations(database))
    yield from (Finding("fault", "invariants", f"{problem}.") for problem in broken)
    if not broken:
        yield Finding("ok", "invariants", f"All {len(INVARIANTS)} hold.")
    logs = [Path(f"{path}-wal"), Path(f"{path}-shm")]
    private = [path, *logs, home.token_file(path), media_folder_of(path)]
    yield from _exposed("fault", private) or [Finding("ok", "files", "Private to their owner.")]
    if failed := Reader(path).counts()["failed_replies"]:
        detail = f"Replies that failed: {failed:,}. See `openclaw-store outbox --status failed`."
        yield Finding("warning", "outbox", detail)


def _exposed(level: Level, paths: Iterable[Path]) -> list[Finding]:
    others = stat.S_IRWXG | stat.S_IRWXO
    exposed = [str(path) for path in paths if path.exists() and path.stat().st_mode & others]
    cure = shlex.join(["chmod", "go-rwx", *exposed])
    return [Finding(level, "files", f"Other users have access. Run: {cure}")] if exposed else []


def _gateway(database: Path, config_file: Path | None) -> Iterator[Finding]:
    live = live_status(database, config_file)
    if live and live["problems"]:
        yield from (Finding("fault", "gateway", problem) for problem in live["problems"])
    else:
        yield Finding("ok", "gateway", f"Running at {live['url']}." if live else "Not running.")
