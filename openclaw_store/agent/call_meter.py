"""Times and prices the model calls of one attempt at a run, from the agent's events."""

from openclaw_store.agent.protocol import Asking
from openclaw_store.agent.spending import priced, warn_if_unpriced
from openclaw_store.clock import Clock, Millis
from openclaw_store.config.policy import ModelSpec, RunPolicy
from openclaw_store.text import cut
from openclaw_store.values.calls import NO_RECORD, CallStatus, ModelCall
from openclaw_store.values.inbound import well_formed
from openclaw_store.values.transcript import Usage

_MAX_ERROR_CHARS = 1000


class CallMeter:
    """An agent that announces no calls is taken to make one, if it reports any usage."""

    def __init__(self, policy: RunPolicy, clock: Clock, model: ModelSpec) -> None:
        self.model = model
        """That of the current call, or else of the latest answer."""
        self._answering = model
        self._policy = policy
        self._clock = clock
        self.begin(None)

    def begin(self, asking: Asking | None) -> None:
        self.asking = asking
        self.usage: Usage | None = None
        self.cut_off = False
        self.first_output_at: Millis | None = None
        self._began_at = self._clock.elapsed()
        if asking and asking.purpose == "answer":
            self._answering = asking.model
        self.model = asking.model if asking else self._answering

    def name(self, model: ModelSpec) -> None:
        self.model = self._answering = model

    def note_output(self) -> None:
        self.first_output_at = self._clock.elapsed()

    async def add(self, usage: Usage) -> None:
        usage = await priced(usage, self.model, self._clock)
        warn_if_unpriced(self._policy, self.model, usage)
        self.usage = self.usage.plus(usage) if self.usage else usage

    def end(self, status: CallStatus = "ok", error: str | None = None) -> ModelCall | None:
        """The record of the current call, if there is one."""
        asking, first, call = self.asking, self.first_output_at, None
        if asking or self.usage:
            duration = self._clock.elapsed() - self._began_at
            request = asking.request if asking else NO_RECORD
            if status == "cancelled":  # perhaps by an erasure, which has no more use for the text
                request = request._replace(quoted=None)
            call = ModelCall(
                self.model.ref,
                asking.purpose if asking else "answer",
                "cut_off" if self.cut_off and status == "ok" else status,
                self._clock.now() - duration,
                duration,
                None if first is None else first - self._began_at,
                error and well_formed(cut(error, _MAX_ERROR_CHARS)),
                self.usage,
                *request,
            )
        self.begin(None)
        return call
