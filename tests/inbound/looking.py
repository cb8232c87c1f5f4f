"""What the tests of the inbound stages look at."""

from openclaw_store.inbound.framing import undated

OPEN = {"dmPolicy": "open", "allowFrom": ["*"], "groupPolicy": "open"}

MODELS = {
    "models": {
        "providers": {
            "lab": {
                "baseUrl": "http://127.0.0.1:1/v1",
                "api": "openai-completions",
                "models": [
                    {"id": "small", "contextWindow": 100_000, "cost": {"input": 2, "output": 10}},
                    {"id": "big", "reasoning": True},
                    {"id": "secret"},
                ],
            }
        }
    },
    "agents": {
        "defaults": {"model": "lab/small", "models": {"lab/small": {}, "lab/big": {"alias": "max"}}}
    },
}


def telegram(**settings):
    return {"channels": {"telegram": settings}}


def latest(harness, columns="status"):
    """Of the message that was stored last."""
    return harness.sql(f"SELECT {columns} FROM v_messages ORDER BY id DESC LIMIT 1")[0]


def prompt(harness):
    """`dated_prompt`, less the date that opens a plain direct message."""
    return undated(dated_prompt(harness))


def dated_prompt(harness):
    """The whole text of the latest user entry that the model was given."""
    entries = harness.model.requests[-1].entries
    return next(entry.model_text for entry in reversed(entries) if entry.role == "user")


def memory(harness):
    """All that the model was given in its latest call."""
    return "\n".join(undated(entry.model_text) for entry in harness.model.requests[-1].entries)


async def heard(person, text="hello", **fields):
    """Whether the message reaches the model. In a group it mentions the bot, unless told not to."""
    before = len(person.harness.model.requests)
    await person.says(text, **{"mentioned": True, **fields})
    return len(person.harness.model.requests) > before


async def answer(person, text, **fields):
    await person.says(text, **fields)
    return person.replies[-1]
