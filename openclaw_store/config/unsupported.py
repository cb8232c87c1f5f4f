"""OpenClaw's keys that we do not have: which are harmless, and what changes without the others."""

from fnmatch import fnmatchcase

HARMLESS = ""

# Globs for a key's path, in which `*` also spans dots. The first match counts.
_EFFECTS = {
    # These describe OpenClaw's own process, or limit features that do not exist here.
    """meta wizard update discovery canvasHost bridge nodeHost diagnostics ui cli web talk
    approvals.exec approvals.plugin logging.console* logging.redactSensitive gateway.mode
    gateway.remote gateway.nodes gateway.tools gateway.reload.debounceMs gateway.auth.allowTailscale
    gateway.controlUi.enabled gateway.controlUi.allowInsecureAuth gateway.controlUi.dangerously*
    *tools.elevated agents.*.elevated* agents.*.agentDir agents.*.repoRoot
    agents.*.skipBootstrap agents.*.timeFormat agents.*.identity.avatar agents.*.identity.theme
    agents.*.compaction.mode agents.*.heartbeat.ackMaxChars session.store commands.nativeSkills
    commands.bash* commands.config commands.debug commands.restart commands.ownerDisplay
    commands.useAccessGroups channels.*.userToken channels.*.sendReadReceipts
    channels.*.nativeSkills channels.*.configWrites channels.*.retry channels.*.network
    channels.*.slug channels.*.draftChunk channels.*.nativeStreaming channels.*.userTokenReadOnly
    tools.media.*.capabilities channels.discord.*dm.groupEnabled
    channels.discord.*dm.groupChannels""": HARMLESS,
    "auth models.providers.*.auth": "stored logins are not read, so each provider needs an API key",
    "env.shellEnv": "your login shell's variables are not read; put them in a .env file",
    "skills agents.*.skills channels.*.skills": "skills are not loaded; describe them in AGENTS.md",
    "plugins": "no plugin runs, so their channels and tools are missing",
    "hooks": "no hook runs; other programs can post to /api/messages",
    "cron": "jobs are schedules here, which `import` brings over",
    "broadcast": "one agent answers in each chat",
    "browser *tools.exec *tools.web *tools.fs *tools.profile *tools.alsoAllow": (
        "the agent has no shell, file, browser or web tools; add them as MCP servers"
    ),
    "agents.*.subagents *tools.subagents *tools.agentToAgent *tools.sessions": (
        "the model cannot start or write to other agents"
    ),
    "memory agents.*.memorySearch": "memory is not searched; only MEMORY.md is read",
    "agents.*.memoryFlush": "the agent writes no notes before a summary",
    "agents.*.contextPruning": "old tool results stay in the context until it is summarised",
    "agents.*.imageModel agents.*.pdfModel tools.media.image tools.media.video": (
        "pictures and documents go to the agent's own model, and video to none"
    ),
    "tools.media.*.command tools.media.*.args": "no program is run to transcribe",
    "agents.*.sandbox *tools.sandbox": "there is no sandbox, so MCP servers run with your rights",
    "agents.*.bootstrap*Chars": "the gateway's own limit on the workspace's files holds",
    "models.providers.*.authHeader": "the key goes in the protocol's usual header; see `headers`",
    "messages.removeAckAfterReply": "the reaction stays",
    "messages.tts": "replies are not spoken",
    "channels.modelByChannel": "these chats use their agent's model; bind them to another agent",
    "channels.*.systemPrompt": "only groups and topics have prompts of their own",
    "channels.*.customCommands channels.*.slashCommand": "these commands are not offered",
    "channels.*.actions channels.*.capabilities": "the agent can only send text, files and choices",
    "channels.*.dms": "`dmHistoryLimit` holds for everyone",
    "channels.*.reaction*": "the agent neither sees reactions nor adds its own",
    "channels.*.mediaMaxMb agents.*.mediaMaxMb": "the gateway's own size limit holds",
    "session.scope": "`dmScope` decides who shares a session, and each group has its own",
    "logging.file": "the log goes to standard error",
    "gateway.tailscale gateway.roles": "only `gateway.bind` and `gateway.auth` decide on access",
}

# What OpenClaw writes where a feature is off, or works as it does here.
_OFF: tuple[object, ...] = (False, {}, {"enabled": False}, "off", "per-sender", "api-key")


def effect_of(path: str, value: object) -> str | None:
    """What changes without this key: `HARMLESS` if nothing, None if it is not known to us."""
    for globs, effect in _EFFECTS.items():
        if any(fnmatchcase(path, glob) for glob in globs.split()):
            is_off = value in _OFF or (isinstance(value, dict) and value.get("mode") == "off")
            return HARMLESS if is_off else effect
    inside = value.items() if isinstance(value, dict) else ()
    all_harmless = inside and all(effect_of(f"{path}.{k}", v) == HARMLESS for k, v in inside)
    return HARMLESS if all_harmless else None
