"""The steps of a trace that tell of a run's model calls, tool calls and approvals."""

import sqlite3
from collections.abc import Iterator, Mapping
from datetime import timedelta

from openclaw_store.reading.rows import Row, TraceStep
from openclaw_store.reading.snapshot import select
from openclaw_store.text import cut

EXCERPT_CHARACTERS = 200

# Times may tie, so a model call is placed after the last entry that the run had sent by then.
_IN_ORDER = f"""
SELECT id AS call_id, max(json_extract(entries, '$.to')) OVER (ORDER BY id) + 0.5 AS place,
    NULL AS at, NULL AS failed, NULL AS detail FROM model_calls WHERE run_id = ?1
UNION ALL SELECT NULL, id, created_at, is_error,
    tool_name || ': ' || substr(content, 1, {EXCERPT_CHARACTERS + 1})
FROM v_transcript WHERE run_id = ?1 AND role = 'tool' ORDER BY place, call_id"""


def call_steps(database: sqlite3.Connection, run_id: int, calls: list[Row]) -> Iterator[TraceStep]:
    of_models, last_result_at = dict(_model_steps(calls)), ""
    for row in select(database, _IN_ORDER, run_id):
        if row["call_id"]:
            # Its start is worked out from its duration, so it may be a millisecond early.
            of_model = of_models[row["call_id"]]
            yield of_model | {"at": max(of_model["at"] or "", last_result_at)}
        else:
            last_result_at = row["at"]
            step = "tool failed" if row["failed"] else "tool returned"
            yield TraceStep(at=row["at"], step=step, detail=cut(row["detail"], EXCERPT_CHARACTERS))


def approval_steps(approval: Row) -> Iterator[TraceStep]:
    name, status = f"approval {approval['id']}", approval["status"]
    detail = f"{name}: {approval['tool']} with {cut(approval['arguments'], EXCERPT_CHARACTERS)}"
    yield TraceStep(at=approval["requested_at"], step="approval asked", detail=detail)
    notes = {
        f"by {approval['decided_by']}": approval["decided_by"],
        f"{approval['reason']}": approval["reason"],
        f"denied by itself at {approval['expires_at']}": status == "pending",
    }
    yield TraceStep(at=approval["decided_at"], step=f"approval {status}", detail=noted(name, notes))


def noted(name: str, notes: Mapping[str, object]) -> str:
    """`name`, then each note that holds."""
    return "; ".join([name, *(note for note, holds in notes.items() if holds)])


def duration(millis: int) -> str:
    return f"{millis / 1000:g} s" if millis < 60_000 else str(timedelta(seconds=millis // 1000))


def _model_steps(calls: list[Row]) -> Iterator[tuple[int, TraceStep]]:
    last: dict[str, Row] = {}
    for call in calls:
        purpose, before = call["purpose"], last.get(call["purpose"])
        last[purpose], step = call, "model called"
        if before and before["status"] == "failed" and purpose != "probe":
            step = "model retried" if before["model"] == call["model"] else "model fallback"
        cached = (call["cache_read_tokens"] or 0) + (call["cache_write_tokens"] or 0)
        sent, first = (call["input_tokens"] or 0) + cached, call["first_token_ms"]
        notes = {
            f"for a {purpose}": purpose != "answer",
            f"{call['status'].replace('_', ' ')} after {duration(call['duration_ms'])}": True,
            f"{call['error']}": call["error"],
            f"first token at {duration(first or 0)}": first is not None,
            f"{sent:,} tokens in, {call['output_tokens'] or 0:,} out": sent,
            f"${call['cost'] or 0:.4f}": call["cost"] is not None,
        }
        detail = noted(f"call {call['id']} to {call['model']}", notes)
        yield call["id"], TraceStep(at=call["started_at"], step=step, detail=detail)
