"""What an OpenClaw state folder holds beside conversations: its config and its pairings."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from openclaw_service.importing.files import copy_of, dig, parsed, read_json, rows_of, table_in
from openclaw_store.config import Config, parse_config
from openclaw_store.config.files import read_tree
from openclaw_store.errors import ConfigError, InvalidRequest
from openclaw_store.inbound.allowlist import without_prefix
from openclaw_store.values.inbound import DEFAULT_ACCOUNT
from openclaw_store.values.pairing import PairedSender

NOT_CHANNELS = ("defaults", "modelByChannel")
"""Other keys under `channels`."""

_APPROVALS_FILE = re.compile(r"(?P<channel>[^-]+)(?:-(?P<account>.+))?-allowFrom\.json")


class Installation:
    def __init__(self, folder: Path, database: Path) -> None:
        """`database` is ours."""
        self.folder = folder
        self.database = database
        self.agent_folders = sorted(path for path in folder.glob("agents/*") if path.is_dir())
        if not self.agent_folders:
            raise InvalidRequest(
                f"{folder} is not an OpenClaw state folder: it has no agents/<id> in it. "
                "Name the one that holds openclaw.json, usually ~/.openclaw."
            )
        config_file = folder / "openclaw.json"
        self.config = read_tree(config_file)[0] if config_file.exists() else None
        self.approvals = list(self._approvals_in_files())
        in_file = dig(read_json(folder / "cron" / "jobs.json"), "jobs")
        self.jobs: list[dict[str, Any]] = in_file if isinstance(in_file, list) else []
        """The cron jobs that are enabled."""
        self.stores_secrets = False
        self._read_state(folder / "state" / "openclaw.sqlite")
        self.jobs = [j for j in self.jobs if isinstance(j, dict) and j.get("enabled", True)]

    def allowlists(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each channel and account, with those whom the config lets write to it directly."""
        for channel, settings in table_in(self.config, "channels").items():
            if channel not in NOT_CHANNELS:
                for account, own in {DEFAULT_ACCOUNT: {}, **table_in(settings, "accounts")}.items():
                    yield channel, account, _allowed(own) or _allowed(settings)

    def routing(self) -> Config:
        """The part of the config that decides which session a person is in."""
        channels: dict[str, Any] = {}
        for channel, account, allowed in self.allowlists():
            enabled = dig(self.config, "channels", channel, "enabled") is not False
            settings = channels.setdefault(channel, {"enabled": enabled, "accounts": {}})
            settings["accounts"][account] = {"allowFrom": allowed}
        session = table_in(self.config, "session")
        routing = {
            "channels": channels,
            "session": {k: v for k, v in session.items() if k in ("dmScope", "identityLinks")},
            "commands": {"ownerAllowFrom": _ids(self.config, "commands", "ownerAllowFrom")},
        }
        try:
            return parse_config(routing)
        except ConfigError as error:
            raise ConfigError(
                "Write a config with your channels and owners first, and name it with --config. "
                f"OpenClaw's cannot stand in for it. {error}"
            ) from None

    def _approvals_in_files(self) -> Iterator[PairedSender]:
        for path in sorted(self.folder.glob("credentials/*-allowFrom.json")):
            if name := _APPROVALS_FILE.fullmatch(path.name):
                for entry in _ids(read_json(path), "allowFrom"):
                    yield _approval(name["channel"], name["account"] or DEFAULT_ACCOUNT, entry)

    def _read_state(self, path: Path) -> None:
        if not path.is_file():
            return
        with copy_of(path, self.database) as state:
            self.approvals += [
                _approval(row["channel_key"], row["account_id"], row["entry"])
                for row in rows_of(state, "channel_pairing_allow_entries")
            ]
            self.jobs = [*map(_job, rows_of(state, "cron_jobs"))] or self.jobs
            self.stores_secrets = any(list(rows_of(state, "secret_store_entries", "LIMIT 1")))


def _job(row: dict[str, Any]) -> dict[str, Any]:
    job = table_in(parsed(row.get("job_json")))
    return {"id": row.get("job_id"), **job, "name": row.get("name"), "enabled": row.get("enabled")}


def _approval(channel: str, account: str, entry: str) -> PairedSender:
    return PairedSender(channel, account, without_prefix(entry, channel))


def _allowed(settings: object) -> list[str]:
    return _ids(settings, "allowFrom") or _ids(settings, "dm", "allowFrom")


def _ids(value: object, *path: str) -> list[str]:
    listed = dig(value, *path)
    return [str(entry) for entry in listed] if isinstance(listed, list) else []
