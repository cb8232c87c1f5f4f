"""Each protocol's streams, built with its SDK's types so that a wrong shape cannot pass."""

import json
from functools import cache

from anthropic.types import Message, RawMessageStreamEvent
from openai.types import responses as r
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from pydantic import TypeAdapter

DONE = b"data: [DONE]\n\n"


def chunk(finish=None, usage=None, **delta):
    choices = [] if usage else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return ChatCompletionChunk(
        id="c", object="chat.completion.chunk", created=1, model="m", choices=choices, usage=usage
    )


def completions(text="", thought="", call=None, ending="complete"):
    """100 tokens in, of which 60 were cached and 10 are now; 20 out, of which 5 are reasoning."""
    events = [chunk(role="assistant", content="")]
    events += [chunk(reasoning_content=piece) for piece in halves(thought)]
    events += [chunk(content=piece) for piece in halves(text)]
    if call:
        opening = {"index": 0, "id": call.id, "type": "function", "function": {"name": call.name}}
        events.append(chunk(tool_calls=[opening]))
        for piece in halves(call.arguments):
            events.append(chunk(tool_calls=[{"index": 0, "function": {"arguments": piece}}]))
    if ending is None:
        return events
    finish = {"length": "length", "refused": "content_filter"}.get(ending)
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "total_tokens": 120,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    return [*events, chunk(finish or ("tool_calls" if call else "stop")), chunk(usage=usage), DONE]


def response_event(model, kind, **fields):
    return model(type=f"response.{kind}", sequence_number=0, **fields)


def response_item(item, deltas=()):
    place = {"output_index": 0, "item": item}
    return [
        response_event(r.ResponseOutputItemAddedEvent, "output_item.added", **place),
        *deltas,
        response_event(r.ResponseOutputItemDoneEvent, "output_item.done", **place),
    ]


def response_deltas(model, kind, text, **fields):
    return [
        response_event(model, f"{kind}.delta", item_id="i", output_index=0, delta=piece, **fields)
        for piece in halves(text)
    ]


def response_message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = r.ResponseOutputMessage(
        type="message", id="msg_1", role="assistant", status="completed", content=content, **fields
    )
    deltas = response_deltas(
        r.ResponseTextDeltaEvent, "output_text", text, content_index=0, logprobs=[]
    )
    return response_item(item, deltas)


def response_end(model=r.ResponseCompletedEvent, kind="completed", **fields):
    usage = {
        "input_tokens": 100,
        "output_tokens": 20,
        "total_tokens": 120,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 10},
        "output_tokens_details": {"reasoning_tokens": 5},
    }
    fields |= {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    fields |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    return response_event(model, kind, response=r.Response(**fields))


def responses(text="", thought="", call=None, ending="complete"):
    events = []
    if thought:
        summary = [{"type": "summary_text", "text": thought}]
        item = r.ResponseReasoningItem(
            type="reasoning", id="rs_1", summary=summary, encrypted_content="SEALED"
        )
        deltas = response_deltas(
            r.ResponseReasoningSummaryTextDeltaEvent,
            "reasoning_summary_text",
            thought,
            summary_index=0,
        )
        events += response_item(item, deltas)
    if text:
        events += response_message(text)
    if call:
        item = r.ResponseFunctionToolCall(
            type="function_call",
            id="fc_1",
            call_id=call.id,
            name=call.name,
            arguments=call.arguments,
        )
        deltas = response_deltas(
            r.ResponseFunctionCallArgumentsDeltaEvent, "function_call_arguments", call.arguments
        )
        events += response_item(item, deltas)
    if ending == "complete":
        events.append(response_end())
    elif ending:
        why = {"reason": "max_output_tokens" if ending == "length" else "content_filter"}
        events.append(response_end(r.ResponseIncompleteEvent, "incomplete", incomplete_details=why))
    return events


@cache
def _message_events():
    return TypeAdapter(RawMessageStreamEvent)


def message_event(kind, **fields):
    return _message_events().validate_python({"type": kind, **fields})


def block(index, start, *deltas):
    return [
        message_event("content_block_start", index=index, content_block=start),
        *(message_event("content_block_delta", index=index, delta=delta) for delta in deltas),
        message_event("content_block_stop", index=index),
    ]


def messages(text="", thought="", call=None, ending="complete"):
    usage = {"input_tokens": 30, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [message_event("message_start", message=message | {"usage": usage})]
    if thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves(thought)]
        deltas.append({"type": "signature_delta", "signature": "SEALED"})
        events += block(0, {"type": "thinking", "thinking": "", "signature": ""}, *deltas)
    if text:
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(text)]
        events += block(1, {"type": "text", "text": ""}, *deltas)
    if call:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in halves(call.arguments)]
        start = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        events += block(2, start, *deltas)
    if ending is None:
        return events
    reason = {"length": "max_tokens", "refused": "refusal"}.get(ending)
    delta = {"stop_reason": reason or ("tool_use" if call else "end_turn")}
    usage = {"output_tokens": 20, "output_tokens_details": {"thinking_tokens": 5}}
    events.append(message_event("message_delta", delta=delta, usage=usage))
    return [*events, message_event("message_stop")]


def whole_answer(api, text, call):
    """The JSON body of an answer that is not streamed."""
    if api == "openai-responses":
        *events, end = responses(text, call=call)
        output = [event.item for event in events if event.type.endswith("item.done")]
        answer = end.response.model_copy(update={"output": output, "status": "completed"})
    elif api == "anthropic-messages":
        use = {"id": call.id, "name": call.name, "input": json.loads(call.arguments)}
        content = [{"type": "text", "text": text}, {"type": "tool_use", **use}]
        usage = {"input_tokens": 30, "output_tokens": 20}
        answer = Message(
            id="m", type="message", role="assistant", model="m", content=content, usage=usage
        )
    else:
        function = {"name": call.name, "arguments": call.arguments}
        calls = [{"id": call.id, "type": "function", "function": function}]
        message = {"role": "assistant", "content": text, "tool_calls": calls}
        choices = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
        usage = {"prompt_tokens": 30, "completion_tokens": 20, "total_tokens": 50}
        answer = ChatCompletion(
            id="c", object="chat.completion", created=1, model="m", choices=choices, usage=usage
        )
    return answer.to_dict(mode="json")


def halves(text):
    middle = len(text) // 2
    return [piece for piece in (text[:middle], text[middle:]) if piece]


STREAMS = {
    "openai-completions": completions,
    "openai-responses": responses,
    "anthropic-messages": messages,
}
