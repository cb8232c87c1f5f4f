"""Times each feature through each interface. Exits 1 if a scenario fails, but not for a miss."""

import argparse
import gc
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import uvloop

from tests.benchmarks import api, end_to_end, pipeline, pressure, reading, rendering, scale, waiting
from tests.benchmarks.measuring import Bench

USUAL = (
    *(end_to_end.load, end_to_end.latency, end_to_end.history, end_to_end.long_reply),
    *(end_to_end.restart, end_to_end.idle, api.api),
    *(pipeline.turns, pipeline.queue, pipeline.debounce, pipeline.groups, pipeline.tools),
    *(pipeline.streaming, pipeline.crowd, pipeline.recovery, pipeline.disk),
    *(waiting.schedules, waiting.approvals, waiting.takeovers, api.features),
    *(pressure.flood, pressure.backlog, pressure.documents, pressure.chores),
    *(rendering.rendering, rendering.chunking, scale.large, scale.commands, reading.reading),
)
SCENARIOS = {scenario.__name__: scenario for scenario in (*USUAL, end_to_end.soak)}
LIMIT_SECONDS = 600
SOAK_LIMIT_SECONDS = 900


def _work(scenario, bench, pipe):
    async def report():
        async for figure in scenario(bench):
            pipe.send(figure)

    os.setpgid(0, 0)
    gc.freeze()  # The other scenarios' imports are not this one's to collect.
    uvloop.run(report())


def measure(scenario, bench):
    """The scenario's figures, from a process of its own. Whatever that starts ends with it."""
    ours, theirs = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=_work, args=(scenario, bench, theirs)
    )
    limit = LIMIT_SECONDS if scenario in USUAL else SOAK_LIMIT_SECONDS
    deadline = time.monotonic() + limit
    process.start()
    theirs.close()
    try:
        with suppress(EOFError):
            while ours.poll(deadline - time.monotonic()):
                yield ours.recv()
            raise ChildProcessError(f"it took over {limit} s")
        process.join()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if process.exitcode:
        raise ChildProcessError("see the error above")


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def as_row(figure):
    bounds = {"<=": figure.at_most, ">=": figure.at_least}
    target = "".join(f"{sign} {_number(bound)}" for sign, bound in bounds.items() if bound)
    row = f"  {figure.name:<46}{_number(figure.value):>8} {figure.unit:<16}{target:<10}"
    return f"{row}MISS" if figure.misses else row.rstrip()


def show(name, bench, as_json):
    if not as_json:
        print(f"\n{name}: {SCENARIOS[name].__doc__}", flush=True)
    for figure in measure(SCENARIOS[name], bench):
        fields = {"scenario": name, **figure._asdict(), "misses": figure.misses}
        print(json.dumps(fields) if as_json else as_row(figure), flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:<12}{each.__doc__}" for name, each in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all but soak")
    parser.add_argument("--json", action="store_true", help="print a line of JSON per figure")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to see that it works")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - SCENARIOS.keys():
        parser.error(f"there is no {', '.join(unknown)}. Choose from {', '.join(SCENARIOS)}.")
    return arguments


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as for Ctrl-C.
    arguments, failed = parse_arguments(), False
    with tempfile.TemporaryDirectory(prefix="openclaw-store-bench-") as shared:
        for name in arguments.names or [scenario.__name__ for scenario in USUAL]:
            with tempfile.TemporaryDirectory(dir=shared) as folder:
                try:
                    show(name, Bench(Path(folder), arguments.quick), arguments.json)
                except ChildProcessError as error:
                    print(f"{name} failed, so its figures do not count: {error}", file=sys.stderr)
                    failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
