async def test_a_trace_leads_to_what_the_model_was_sent(api):
    await api.harness.person("ada").says("hi")
    [call] = (await api.get("messages/1"))["model_calls"]
    sent, [request] = await api.get(f"calls/{call['id']}/prompt"), api.harness.model.requests
    assert sent["system"] == request.system
    assert [message["text"] for message in sent["messages"]] == [request.entries[0].model_text]
