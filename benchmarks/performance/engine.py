"""The engine's training calls, timed beside Open-AML-Engine's with the same options.

`--peer` is a command that takes `theory FILE.json BATCHES`, `paper FILE.npz BATCHES` or
`tutorial FILE.npz BATCHES`. It prints a JSON line with `cpu_seconds`, `union_atoms` and, for the
last two, `fewest_misses_accuracy`. Its results are cached in `--work`, since it takes half an hour.
Without `--peer`, only the cached results are used.
"""

import argparse
import json
import shlex
import subprocess
from pathlib import Path

import numpy as np

import aml_fast as aml
import aml_ref
from aml_ref.training.schedules import Schedule
from benchmarks.common.datasets import create_parser
from benchmarks.common.timing import time_call
from benchmarks.performance.engine_workloads import Workload, load_first_digits, load_sample

PAPER_RUNS = [("diabetes", 706), ("vehicle", 603), ("mnist", 401), ("mnist", 44)]
"""A data set and a number of batches."""
THEORY_BATCH_COUNTS = {"queens8": 10, "hamilton_gp9_2": 10, "sudoku6": 3}
TUTORIAL_BATCH_COUNT = 23
SEEDS = range(5)
OPTIONS = aml.Options(trace_constraints="minimal")
"""The peer's form of the trace constraints."""

PeerResult = dict[str, float]


def run_peer(args: argparse.Namespace, mode: str, path: Path, batch_count: int) -> PeerResult:
    """Return the peer's result on the input file `path`, from the cache if it is there."""
    cache_path: Path = args.work / f"{path.stem}-{batch_count}.peer"
    if not cache_path.exists():
        if args.peer is None:
            raise SystemExit(f"{cache_path} is missing, so --peer is required")
        command = [*shlex.split(args.peer), mode, str(path), str(batch_count)]
        cache_path.write_text(subprocess.check_output(command, text=True).splitlines()[-1])
    return dict(json.loads(cache_path.read_text()))


def save_workload(work_directory: Path, name: str, workload: Workload) -> Path:
    """Write the peer's input file, and delete its cached results if they were for other data."""
    path, arrays = work_directory / f"{name}.npz", workload._asdict()
    if path.exists() and all(np.array_equal(arrays[key], a) for key, a in np.load(path).items()):
        return path
    for cache_path in work_directory.glob(f"{name}-*.peer"):
        cache_path.unlink()
    np.savez(path, allow_pickle=False, **arrays)
    return path


def time_batches(
    trainer: aml.Trainer, theory: aml_ref.Theory, schedule: Schedule, count: int
) -> float:
    """Run `count` more batches, and return their CPU seconds."""
    return time_call(lambda: [trainer.step(theory, schedule) for _ in range(count)])[1]


def print_ratio(name: str, durations: list[float], peer: PeerResult, details: str = "") -> None:
    """Print the median of our CPU `durations` beside the peer's."""
    seconds, peer_seconds = np.median(durations), peer["cpu_seconds"]
    ratio = f"{peer_seconds / seconds:,.0f} times"
    print(f"{name}: {seconds:.4f} s against {peer_seconds:.2f} s, {ratio}{details}", flush=True)


def create_trainers(theory: aml_ref.Theory) -> list[aml.Trainer]:
    """Return a new trainer for each of SEEDS."""
    return [aml.Trainer(theory.signature, seed=seed, options=OPTIONS) for seed in SEEDS]


def compare_paper_schedule(args: argparse.Namespace, name: str, batch_count: int) -> None:
    """Time equal numbers of batches, and print both accuracies and both sizes of the union."""
    workload = load_sample(args.data_directory, name)
    peer = run_peer(args, "paper", save_workload(args.work, name, workload), batch_count)
    task = workload.embed()
    theory = task.theory
    trainers = create_trainers(theory)
    durations = [time_batches(one, theory, aml.paper_schedule, batch_count) for one in trainers]
    accuracy = np.mean([workload.measure_accuracy(one.tested, task) for one in trainers])
    union_size = np.mean([len(one.union) for one in trainers])
    details = (
        f"; accuracy {accuracy:.3f} against {peer['fewest_misses_accuracy']:.3f}"
        f"; union {union_size:,.0f} against {peer['union_atoms']:,}"
    )
    print_ratio(f"{name}, {batch_count} batches", durations, peer, details)


def compare_tutorial_schedule(args: argparse.Namespace) -> None:
    """Time the batches that reach the accuracy that the peer has after TUTORIAL_BATCH_COUNT."""
    workload = load_first_digits(args.data_directory)
    path = save_workload(args.work, "tutorial", workload)
    peer, task = run_peer(args, "tutorial", path, TUTORIAL_BATCH_COUNT), workload.embed()
    target_accuracy = peer["fewest_misses_accuracy"]
    trainers, durations = create_trainers(task.theory), []
    for trainer in trainers:
        seconds = 0.0
        while workload.measure_accuracy(trainer.tested, task) < target_accuracy:
            seconds += time_batches(trainer, task.theory, aml.tutorial_schedule, 1)
        durations.append(seconds)
    batch_counts = sorted(trainer.batches for trainer in trainers)
    print_ratio(
        "tutorial", durations, peer, f"; {target_accuracy:.1%} after {batch_counts} batches"
    )


def compare_theory(args: argparse.Namespace, name: str, batch_count: int) -> None:
    """Time equal numbers of batches that each hold a whole theory."""
    path = args.data_directory / "theories" / f"{name}.json"
    theory, peer = aml.Theory.load(path), run_peer(args, "theory", path, batch_count)
    trainers = create_trainers(theory)
    durations = [time_batches(one, theory, aml.every_duple, batch_count) for one in trainers]
    print_ratio(name, durations, peer)


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--peer")
    parser.add_argument("--work", type=Path, default=Path("build/peer"))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name, batch_count in PAPER_RUNS:
        compare_paper_schedule(args, name, batch_count)
    compare_tutorial_schedule(args)
    for name, batch_count in THEORY_BATCH_COUNTS.items():
        compare_theory(args, name, batch_count)


if __name__ == "__main__":
    main()
