from contextlib import closing

import pytest

from openclaw_store.store.copies import read_only
from tests.simulation import stories

ASKED = "SELECT status FROM messages WHERE kind NOT IN ('overflow', 'upkeep') ORDER BY id"
OUTCOMES = {
    stories.chunks_on_a_platform_that_cannot_tell: ["answered"],
    stories.tool_calls_and_a_steer: ["answered", "answered"],
    stories.a_debounced_burst_then_a_photo: ["answered", "answered", "answered"],
    stories.a_queue_that_overflows: ["answered", "summarized", "answered", "answered"],
    stories.an_interrupt_during_a_tool_call: ["superseded", "answered"],
    stories.a_reset_as_the_answer_ends: ["cancelled", "answered"],
    stories.blocks_in_a_group_with_history: ["context", "answered"],
    stories.a_preview_then_a_compaction: ["answered"],
    stories.a_reminder: ["answered", "answered"],
    stories.a_refund_that_an_owner_approves_twice: ["answered", "command", "answered", "command"],
    stories.a_takeover_that_leaves_a_message_unanswered: ["answered", "answered", "answered"],
}


@pytest.mark.parametrize("story", OUTCOMES, ids=lambda story: story.__name__)
def test_a_crash_before_or_after_any_commit_changes_no_outcome(play, story):
    commits = play(story).counts["commits"]
    points = [(n + 1, side) for n in range(commits) for side in ("before", "after")]
    assert commits >= 4

    for point in points:
        world = play(story, kill_at=point)
        assert world.counts["crashes"] == 1, point
        with closing(read_only(world.database)) as database:
            statuses = database.execute(ASKED)
            assert [status for (status,) in statuses] == OUTCOMES[story], point
            assert not database.execute("SELECT * FROM outbox WHERE status <> 'sent'").fetchall()
