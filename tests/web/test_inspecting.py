from prometheus_client.parser import text_string_to_metric_families

from openclaw_store import Refused, RetryLater, RunError, Usage
from openclaw_store.clock import MINUTE
from openclaw_store.testing import MemoryChannel

ANN = "agent:main:memory:direct:ann"


async def test_a_conversation_can_be_read_from_each_side(api):
    api.harness.model.will("Take the night train", Usage(input=30, output=4))
    await api.harness.person("ann").says("How do I get to Vienna?")
    [session] = (await api.get("sessions"))["items"]
    assert (session["session_key"], session["latest"]["sender_name"]) == (ANN, "Ann")
    assert await api.items("transcript", "role", sessionKey=ANN) == ["user", "assistant"]
    assert await api.items("transitions", "to_state", sessionKey=ANN) == ["idle", "running"]
    assert await api.items("runs", "status") == ["completed"]
    assert await api.items("search", "matched", q="vienna") == [["Vienna"]]
    assert (await api.get("messages/1"))["replies"][0]["text"] == "Take the night train"
    assert (await api.get("usage", by="session", since="2027-01-01"))[0]["input_tokens"] == 30


async def test_pages_follow_one_another(api):
    for name in ("ann", "bo", "cy"):
        await api.harness.person(name).says("hi")
    for path in ("sessions", "messages", "outbox"):
        first = await api.get(path, limit=2)
        second = await api.get(path, limit=2, before=first["next"])
        assert first["items"] + second["items"] == (await api.get(path))["items"]
        assert (len(second["items"]), second["next"]) == (1, None)


async def test_the_console_reads_but_neither_writes_nor_runs_for_ever(api):
    await api.post("messages", text="hi")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    assert "only read" in (await api.post("sql", query="DELETE FROM messages")).json()["error"]
    assert "limit" in (await api.post("sql", query=endless, timeoutMs=20)).json()["error"]
    answer = (await api.post("sql", query="SELECT reply FROM v_exchanges")).json()
    assert answer == {"columns": ["reply"], "rows": [["re: hi"]], "truncated": False}


async def test_metrics_count_tokens_and_replies_that_failed(api):
    api.harness.model.will("no", Usage(input=30, output=4))
    api.harness.channel.faults.append(Refused("blocked"))
    await api.harness.person("ann").says("hi")
    families = text_string_to_metric_families((await api.http.get("/api/metrics")).text)
    samples = {(s.name, s.labels.get("kind")): s.value for f in families for s in f.samples}
    assert samples["openclaw_store_failed_replies", None] == 1
    assert samples["openclaw_store_channel_connected", None] == 1
    assert samples["openclaw_store_tokens_total", "input"] == 30


class Unplugged(MemoryChannel):
    async def run(self, inbox):
        raise OSError("chat 4242 is gone")


async def test_health_says_what_is_wrong_and_keeps_the_cause_behind_the_token(serve):
    api = await serve(channels=[Unplugged()])
    api.harness.channel.faults += [RetryLater("busy")] * 100
    await api.harness.person("ann").says("hi")
    await api.harness.clock.advance(6 * MINUTE)
    response = await api.http.get("/healthz")
    assert response.status_code == 200
    assert response.json() == {
        "status": "degraded",
        "problems": ["memory (default) is degraded", "A reply has waited 6 minutes to be sent."],
        "waitingMessages": 0,
        "pendingReplies": 1,
        "oldestPendingMs": 6 * MINUTE,
        "failedRuns": 0,
    }
    assert "chat 4242 is gone" in (await api.get("status"))["channels"][0]["cause"]


async def test_health_is_503_for_as_long_as_nothing_can_be_stored(api):
    engine = api.harness.gateway._engine
    await engine.read(lambda db: db.rows("PRAGMA query_only = 1"))
    assert (await api.post("messages", text="lost?")).status_code == 503
    health = await api.http.get("/healthz")
    assert (health.status_code, health.json()["problems"]) == (
        503,
        ["The database cannot be written"],
    )
    await engine.read(lambda db: db.rows("PRAGMA query_only = 0"))
    assert (await api.post("messages", text="kept")).status_code == 202
    assert (await api.http.get("/healthz")).json()["status"] == "ok"


async def test_health_says_when_people_are_not_being_answered(api):
    api.harness.model.will(RunError("billing", "acme has no credit"))
    await api.post("messages", text="hi")
    health = (await api.http.get("/healthz")).json()
    assert (health["status"], health["failedRuns"]) == ("degraded", 1)
    assert health["problems"] == ["People are not being answered"]
    assert "acme has no credit" in (await api.get("status"))["problems"][0]
    assert "openclaw_store_failed_runs 1.0" in (await api.http.get("/api/metrics")).text
    await api.post("messages", text="and now?")
    assert (await api.get("status"))["status"] == "ok"
