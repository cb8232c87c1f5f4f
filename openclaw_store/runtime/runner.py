"""Starts a task for each run that is granted a slot, and cancels it if the run is cut short."""

import asyncio
from collections.abc import Callable

from openclaw_store.agent.protocol import Agent
from openclaw_store.engine.engine import Commit, Engine
from openclaw_store.machine.effects import EndRun, FetchFiles, StartRun, Transcribe
from openclaw_store.machine.events import RunCompleted, RunFailed, RunSuspended
from openclaw_store.runtime.attempt import Attempt
from openclaw_store.runtime.downloads import Downloader
from openclaw_store.runtime.feed import Feed
from openclaw_store.runtime.heartbeat import give_tasks
from openclaw_store.runtime.live_turn import LiveTurn
from openclaw_store.tasks import Tasks


class Runner:
    def __init__(
        self,
        engine: Engine,
        agent_for: Callable[[str], Agent],
        downloader: Downloader,
        feed: Feed,
        explain: Callable[[Exception | str], str],
    ) -> None:
        self.tasks = Tasks()
        self._engine = engine
        self._agent_for = agent_for
        self._downloader = downloader
        self._feed = feed
        self._explain = explain
        self._working: dict[int, tuple[str, asyncio.Task[None]]] = {}

    def start(self, commit: Commit) -> None:
        for effect in commit.effects:
            if isinstance(effect, StartRun):
                task = self.tasks.spawn(self._run(effect))
                self._working[effect.run_id] = effect.session_key, task
            elif isinstance(effect, EndRun) and effect.run.id in self._working:
                _, task = self._working.pop(effect.run.id)
                if effect.abort:
                    task.cancel()
            elif isinstance(effect, FetchFiles):
                self.tasks.spawn(self._downloader.fetch(effect.entry))
            elif isinstance(effect, Transcribe):
                self.tasks.spawn(self._downloader.transcribe(effect.message))

    def suspend(self) -> None:
        """Leave the runs that are still working for the next start, at no cost to their budget."""
        self.tasks.cancel()
        for run_id, (key, _) in self._working.items():
            self._engine.tell(key, RunSuspended(run_id))

    async def _run(self, start: StartRun) -> None:
        session = self._engine.session(start.session_key)
        if not (session and session.run and session.run.id == start.run_id):
            return
        cause = "the run's task ended unexpectedly"
        try:
            turn = LiveTurn(self._engine, session, session.run, self._downloader, self.tasks)
            if turn.is_heartbeat and not await give_tasks(turn):
                await turn.report(RunCompleted(start.run_id, None))
                return
            await Attempt(self._agent_for(session.agent_id), turn, self._feed, self._explain).run()
        except Exception as error:
            cause = self._explain(error)
            raise
        finally:
            # Whatever escaped the attempt, even a cancellation from inside the agent, the
            # session must not stay running.
            if start.run_id in self._working and not self._engine.stopping:
                self._engine.tell(session.key, RunFailed(start.run_id, "other", cause))
