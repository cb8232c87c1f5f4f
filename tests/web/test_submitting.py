import asyncio

from openclaw_store import Refused, RetryLater

FOLLOWUP = {"messages": {"queue": {"mode": "followup"}}}


async def test_a_message_is_on_disk_when_it_is_acknowledged(api):
    api.harness.model.hold()
    response = await api.http.post("/api/messages", json={"text": "hello"})
    assert response.status_code == 202
    assert response.json() == {"id": 1, "sessionKey": "agent:main:main", "duplicate": False}
    await api.close()
    await api.reopen()
    assert await api.get("messages/1/outcome") == {
        "status": "answered",
        "reason": None,
        "reply": "re: hello",
    }


async def test_dm_is_another_name_for_a_direct_chat(api):
    await api.post("messages", text="hello", chatType="dm")
    assert await api.items("messages", "chat_type") == ["direct"]


async def test_an_id_sent_many_times_at_once_is_one_message(api):
    posts = (api.http.post("/api/messages", json={"text": "hi", "id": "a"}) for _ in range(5))
    receipts = [response.json() for response in await asyncio.gather(*posts)]
    assert sorted(receipt["duplicate"] for receipt in receipts) == [False, *[True] * 4]
    assert await api.items("messages", "id") == [1]


async def test_each_named_sender_has_a_session_and_a_chat_of_their_own(api):
    await api.post("messages", text="one", sender="ann")
    await api.post("messages", text="two", sender={"id": "bo", "name": "Bo"})
    assert api.harness.sql("SELECT session_key, conversation, text FROM v_outbox") == [
        ("agent:main:local:direct:ann", "ann", "re: one"),
        ("agent:main:local:direct:bo", "bo", "re: two"),
    ]


async def test_a_group_message_that_does_not_address_the_agent_is_history(api):
    group = {"chatType": "group", "conversation": "team", "sender": "ann"}
    await api.post("messages", text="lunch?", mentioned=False, **group)
    assert await api.items("history", "text") == ["lunch?"]
    assert (await api.get("messages/1/outcome"))["status"] == "history"


async def test_the_body_fields_choose_what_the_model_and_the_command_parser_read(api):
    await api.post("messages", Body="[envelope] hi", BodyForAgent="for the model")
    assert "for the model" in api.harness.model.requests[0].entries[-1].model_text
    await api.post("messages", text="[envelope] /status", bodyForCommands="/status")
    assert await api.items("messages", "status") == ["command", "answered"]


async def test_an_uploaded_file_reaches_the_run_and_comes_back_only_as_a_download(api):
    page, html = b"<script>alert(1)</script>", {"Content-Type": "text/html; charset=utf-8"}
    upload = (
        await api.http.post("/api/attachments?name=a.html", content=page, headers=html)
    ).json()
    assert (await api.post("messages", attachments=[upload])).status_code == 202
    [media] = api.harness.model.requests[0].entries[-1].media
    assert (media.file, media.mime, media.name) == (upload["ref"], "text/html", "a.html")
    download = await api.http.get(f"/api/attachments/{upload['ref']}")
    assert (download.content, download.headers["content-type"]) == (
        page,
        "application/octet-stream",
    )


async def test_a_wait_for_an_outcome_ends_with_the_run_or_with_its_time(api):
    release = api.harness.model.hold()
    await api.post("messages", text="slow")
    patient = asyncio.create_task(api.get("messages/1/outcome", waitMs=600_000))
    hasty = asyncio.create_task(api.http.get("/api/messages/1/outcome?waitMs=1000"))
    while not hasty.done():
        await api.harness.clock.advance(1000)
    assert hasty.result().status_code == 204
    release.set()
    assert (await patient)["reply"] == "re: slow"


async def test_a_delivery_goes_out_once_and_a_prompt_is_answered_in_the_chat(api):
    to = {"channel": "memory", "conversation": "ann"}
    for _ in range(2):
        await api.post("deliveries", text="Bins tonight", to=to, id="monday")
    await api.post("prompts", text="remind her", to=to)
    assert api.harness.person("ann").replies == ["Bins tonight", "re: remind her"]


async def test_a_stopped_message_can_be_tried_again_and_a_queued_one_cancelled(serve):
    api = await serve(FOLLOWUP)
    api.harness.model.hold()
    for text in ("first", "second"):
        await api.post("messages", text=text)
    assert await api.items("queue", "text") == ["second"]
    assert (await api.post("messages/2/cancel")).status_code == 204
    assert (await api.post("abort", sessionKey="agent:main:main")).json() == {"stopped": True}
    assert (await api.post("messages/1/retry")).status_code == 204
    assert await api.items("messages", "status") == ["cancelled", "answered"]
    again = await api.post("messages/1/retry")
    assert (again.status_code, "is answered" in again.json()["error"]) == (400, True)


async def test_a_failed_reply_is_retried_and_a_pending_one_cancelled(api):
    ann = api.harness.person("ann")
    api.harness.channel.faults += [Refused("blocked"), RetryLater("busy")]
    await ann.says("one")
    await ann.says("two")
    assert await api.items("outbox", "error", status="failed") == ["blocked"]
    await api.post("outbox/2/cancel")
    await api.post("outbox/1/retry")
    assert ann.replies == ["re: one"]
    assert await api.items("outbox", "status") == ["cancelled", "sent"]


async def test_a_sender_is_heard_from_approval_until_revocation(serve):
    api = await serve({"channels": {"memory": {"dmPolicy": "pairing", "allowFrom": []}}})
    ann = api.harness.person("ann")
    await ann.says("knock")
    [code] = api.harness.sql("SELECT code FROM v_pairings")
    assert (await api.post("pairings/approve", channel="memory", code=code)).json()[
        "senderId"
    ] == "ann"
    assert [row["status"] for row in await api.get("pairings")] == ["approved"]
    await ann.says("in")
    assert (await api.post("pairings/revoke", channel="memory", senderId="ann")).status_code == 204
    await ann.says("out")
    assert await api.items("messages", "status") == ["rejected", "answered", "rejected"]
