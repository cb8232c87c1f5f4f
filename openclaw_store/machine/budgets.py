"""A sender's daily budget, which holds across chats, resets and restarts."""

from openclaw_store.clock import day_of
from openclaw_store.config.policy import Budget
from openclaw_store.machine.step import Step
from openclaw_store.values.reply import Reply
from openclaw_store.values.session import Message, SenderDay, SenderSpending
from openclaw_store.values.transcript import Usage

NEARLY = 0.8
"""The share of an agent's budget at which its owners are told."""


def used_up(step: Step, message: Message) -> tuple[str, str] | None:
    """If the message's sender has used up their budget: what is used and its limit, in words."""
    if message.access.owner or not message.payer:
        return None
    policy = step.run_policy
    budget = policy.sender_budget if message.access.member else policy.stranger_budget
    if budget is None:
        return None
    return share_reached(step.records.spent(_today(step, message)).usage, budget, 1)


def refusal(step: Step, message: Message) -> tuple[str, list[Reply]] | None:
    """If the message's sender has used up their budget: why, and what they are yet to be told."""
    if not (reached := used_up(step, message)):
        return None
    refused = SenderSpending(_today(step, message), refusals=1)
    was_told = step.records.spent(refused.key).refusals or refused in step.rows
    step.rows.append(refused)
    text = "" if was_told else step.notice(message, "sender_budget")
    reason = "the sender has used {} of today's {}; see budget.perSender".format(*reached)
    return reason, [Reply("notice", text, verbatim=True)] if text else []


def _today(step: Step, message: Message) -> SenderDay:
    day, agent_id = day_of(step.now), step.session.agent_id
    return SenderDay(day, agent_id, message.inbound.channel, message.payer or "")


def share_reached(usage: Usage, budget: Budget, share: float) -> tuple[str, str] | None:
    """What is used and its limit, in words, if that is at least this share of the limit."""
    if budget.usd is not None and (usage.cost or 0) >= share * budget.usd:
        return f"${usage.cost or 0:.2f}", f"${budget.usd:.2f}"
    if budget.tokens is not None and usage.tokens >= share * budget.tokens:
        return f"{usage.tokens:,}", f"{budget.tokens:,} tokens"
    return None
