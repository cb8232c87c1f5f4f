"""What a run sends to each of its models: as much of the context as that model takes."""

from collections.abc import Mapping, Sequence

from openclaw_store.agent import compaction
from openclaw_store.agent.model import Model, ToolSpec
from openclaw_store.agent.model_calls import ModelChain, StreamedAnswer
from openclaw_store.agent.prompt import system_prompt
from openclaw_store.agent.protocol import Turn, start_of_run, up_to_own_last
from openclaw_store.agent.requests import RequestBuilder, images_to_send, showing
from openclaw_store.agent.sizes import context_tokens, tokens_in, tokens_of, total_tokens
from openclaw_store.clock import DAY, Millis
from openclaw_store.config.policy import ModelSpec
from openclaw_store.values.transcript import Entry

_WINDOWS_KEPT = 1024


class LearnedWindows:
    """The windows that refusals have shown, for a day.

    Each holds for one session, since sizes are estimates that one chat's text can throw off.
    """

    def __init__(self) -> None:
        self._windows: dict[tuple[str, str], tuple[int, Millis]] = {}

    def of(self, turn: Turn, model: ModelSpec) -> int:
        """The learned window, or else the configured one."""
        learned = self._windows.get((turn.session_key, model.ref))
        if learned and turn.clock.elapsed() < learned[1]:
            return min(learned[0], model.context_tokens)
        return model.context_tokens

    def lower(self, turn: Turn, model: ModelSpec, tokens: int) -> None:
        window = min(tokens, self.of(turn, model))
        self._windows[turn.session_key, model.ref] = window, turn.clock.elapsed() + DAY
        if len(self._windows) > _WINDOWS_KEPT:
            del self._windows[next(iter(self._windows))]


class Asker:
    """Makes the requests of one run, for whichever model is `chain.current`."""

    def __init__(
        self,
        model: Model,
        turn: Turn,
        tools: Sequence[ToolSpec],
        builder: RequestBuilder,
        windows: LearnedWindows,
    ) -> None:
        self.model = model
        self.turn = turn
        self.chain = ModelChain(turn.policy.models, turn.clock)
        self.windows = windows
        self._tools = tools
        self._builder = builder
        self._system = ""

    @property
    def window(self) -> int:
        return self.windows.of(self.turn, self.chain.current)

    @property
    def is_on_fallback(self) -> bool:
        return self.chain.current is not self.turn.policy.models[0]

    def selection(self) -> Sequence[Entry]:
        """The entries to send. A fallback that cannot take all gets the latest turns.

        So an outage never costs a session the history that its own model has room for.
        """
        turn = self.turn
        self._system = system_prompt(turn)
        entries = up_to_own_last(turn)
        if not self.is_on_fallback or self.size(entries) <= self.window * 9 // 10:
            return entries
        room = compaction.threshold(self.window, turn.policy.compaction) - self._overhead
        start = compaction.start_of_latest(entries, room, start_of_run(turn))
        if start and entries[0].role == "summary" and tokens_of(entries[0]) < room // 2:
            start = compaction.start_of_latest(entries, room // 2, start_of_run(turn))
            return [entries[0], *entries[start:]]
        return entries[start:]

    def size(self, entries: Sequence[Entry]) -> int:
        """A request's tokens. The last count serves, unless it may be of other entries."""
        if self.is_on_fallback:
            return self._overhead + total_tokens(entries)
        return context_tokens(entries, self._overhead)

    async def ask(self, entries: Sequence[Entry], *, remind: bool = False) -> StreamedAnswer:
        turn, model = self.turn, self.chain.current
        images = await images_to_send(entries, turn.files) if model.takes_images else {}
        request = self._builder.build(
            model, self._system, entries, self._tools, turn.policy.thinking, images, remind=remind
        )
        return StreamedAnswer(self.model, *request)

    def probe(self, entries: Sequence[Entry], images: Mapping[str, bytes]) -> StreamedAnswer:
        """A call whose answer is thrown away. It has those of `images` that `entries` show."""
        shown = (media.file for entry in showing(entries, images) for media in entry.media)
        images = {file: images[file] for file in shown if file in images}
        thinking = self.turn.policy.thinking
        request = self._builder.build(
            self.chain.current, self._system, entries, self._tools, thinking, images
        )
        return StreamedAnswer(self.model, *request, "probe")

    @property
    def _overhead(self) -> int:
        tools = self._builder.tool_list(self._tools)
        return tokens_in(self._system) + (tokens_in(tools.text) if tools else 0)
