"""Time every public call of aml_fast, and aml_spec.verify, on a small and a large input.

Usage: python -m benchmarks.performance.engine_calls [--only TEXT]

A time is the minimum CPU time of two to five calls, in milliseconds. The large input has 8 times
the duples. The large rules also have 8 times the constants, so their atoms hold about 64 times as
many. A call in parentheses is a baseline. The calls that change a trainer first unpickle one.
"""

import argparse
import gc
import json
import os
import pickle
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import aml_fast as aml
from aml_ref import Theory
from aml_spec import verify

Calls = dict[str, Callable[[], object]]


def make_rule_calls(scale: int) -> tuple[Theory, Calls]:
    """Return a theory of short shuffled rules over named constants, and the calls that need it."""
    size, rng = 120 * scale, random.Random(0)

    def declare_constants() -> aml.Signature:
        vocabulary = aml.Vocabulary()
        vocabulary.family("fact", range(size // 10), range(8))
        vocabulary.chain("stage", range(size // 20))
        for index in range(size // 20):
            vocabulary.constant(f"flag {index}")
        level = vocabulary.scale("level", range(size // 20))
        aml.join(level.term(index) for index in range(size))
        return vocabulary.signature

    def draw_duple(width: int) -> tuple[list[int], list[int]]:
        return [rng.randrange(size)], rng.sample(range(size), width)

    positive = [draw_duple(rng.randint(2, 4)) for _ in range(2 * size)]
    positive += [([c + 1], [c]) for c in range(size // 10)]
    rng.shuffle(positive)
    theory = aml.Theory(declare_constants(), positive, [draw_duple(3) for _ in range(size // 5)])
    conflicts = theory.conflicts()
    negative = [duple for duple in theory.negative if duple not in conflicts]
    soft = [draw_duple(2) for _ in range(size // 20)]
    small_theory = aml.Theory(theory.signature, positive[: size // 30])
    path_theory = aml.Theory(size + 2, [([c + 1], [c]) for c in range(size)])
    return aml.Theory(theory.signature, positive, negative, soft=soft), {
        "Theory.explain, atom of one long path": lambda: path_theory.explain([size], [size + 1]),
        "Vocabulary, join": declare_constants,
        "freest_model": lambda: aml.freest_model(small_theory),
    }


def make_row_calls(scale: int) -> tuple[Theory, Calls]:
    """Return a theory of rows with missing values in 12 classes, and the calls that need it."""
    lengths = [1, 2, 7, 40, 300] * 8
    levels = np.random.default_rng(0).integers(0, np.add(lengths, 1), (100 * scale, len(lengths)))
    labels, lists = levels[:, 2] // 2 * 3 + levels[:, 1], levels.tolist()
    task = aml.embed(levels, labels, lengths)
    model = aml.cover(task.theory, 1)
    return task.theory, {
        "embed": lambda: aml.embed(levels, labels, lengths),
        "embed, from lists": lambda: aml.embed(lists, labels, lengths),
        "Levels.to_terms": lambda: aml.Levels(levels).to_terms(model.signature),
        "fewest_misses, Levels": lambda: aml.fewest_misses(model, task.classes, aml.Levels(levels)),
    }


def make_common_calls(theory: Theory, directory: Path) -> Calls:
    """Return the calls that apply to any `theory`. They write their files to `directory`."""
    signature, positive, negative = theory.signature, list(theory.positive), list(theory.negative)
    left, right = negative[0]
    lefts, rights = [d.left for d in negative[:12]], [d.right for d in positive]
    trainer = aml.Trainer(signature)
    model = trainer.run(theory, 2).union
    other, state, atoms = aml.cover(theory, 1), trainer.state, list(model)
    pickled_trainer, master = pickle.dumps(trainer), trainer.master
    # The last conflict's proof derives everything that follows from constant 0.
    inconsistent = theory.extended(negative=[*positive[::10], (theory.closure({0}), {0})])
    path, model_path = directory / "theory.json", directory / "model.json"
    theory.save(path)
    model.save(model_path)
    names = signature.names or [str(constant) for constant in range(signature.size)]
    named = aml.Atomization(aml.Signature(names, signature.chains), model)
    restricted = named.restrict(range(0, signature.size, 2))

    def catch_error() -> aml.InconsistentTheory:
        try:
            aml.cover(inconsistent)
        except aml.InconsistentTheory as caught:
            return caught
        raise AssertionError("the theory was meant to be inconsistent")

    def copy_trainer() -> Any:
        return pickle.loads(pickled_trainer)

    def run_batches(**arguments: Any) -> aml.Run:
        return aml.sparse_crossing(theory, 2, **arguments)

    return {
        "Signature": lambda: aml.Signature(signature.names or signature.size, signature.chains),
        "Signature.principal_atoms": lambda: pickle.loads(pickle.dumps(signature)).principal_atoms,
        "Signature.check_atom, show": lambda: [
            signature.show(signature.check_atom(a)) for a in atoms[:100]
        ],
        "Theory": lambda: aml.Theory(signature, positive, negative),
        "Theory.load": lambda: aml.Theory.load(path),
        "(json.loads)": lambda: json.loads(path.read_bytes()),
        "Theory.save": lambda: theory.save(path),
        "Theory, pickled": lambda: pickle.loads(pickle.dumps(theory)),
        "Theory.negative, listed": lambda: list(theory.negative),
        "Theory.extended": lambda: theory.extended([(left, right)]),
        "Theory.closure": lambda: theory.closure(right),
        "Theory.conflicts": theory.conflicts,
        "Theory.rivals": lambda: theory.rivals(range(len(positive))),
        "Theory.explain, proof": lambda: str(theory.explain(*inconsistent.negative[-1])),
        "Theory.explain, atom": lambda: str(theory.explain(left, right)),
        "InconsistentTheory": catch_error,
        "InconsistentTheory, message": lambda: str(catch_error()),
        "InconsistentTheory.explanations": lambda: catch_error().explanations,
        "sparse_crossing, 2 batches": run_batches,
        "sparse_crossing, patience": lambda: run_batches(patience=2),
        "sparse_crossing, minimal": lambda: run_batches(
            options=aml.Options(trace_constraints="minimal")
        ),
        "paper_schedule": lambda: run_batches(schedule=aml.paper_schedule),
        "tutorial_schedule": lambda: run_batches(schedule=aml.tutorial_schedule),
        "cover, 1 round": lambda: aml.cover(theory, 1),
        "reduce_union": lambda: aml.reduce_union(model, theory),
        "Trainer, pickled": lambda: pickle.dumps(copy_trainer()),
        "Trainer.step": lambda: copy_trainer().step(theory),
        "Trainer.enforce": lambda: copy_trainer().enforce(positive, negative),
        "Trainer.master, union, tested": lambda: (trainer.master, trainer.union, trainer.tested),
        "Trainer.stored": lambda: trainer.stored,
        "Trainer.state": lambda: trainer.state,
        "Trainer.state, set": lambda: setattr(copy_trainer(), "state", state),
        "Trainer.filter_union": lambda: copy_trainer().filter_union(left.isdisjoint),
        "Trainer.replace_master": lambda: copy_trainer().replace_master(master),
        "Trainer.add_constants": lambda: copy_trainer().add_constants(
            ["new"] if signature.names else 1
        ),
        "Atomization": lambda: aml.Atomization(signature, atoms),
        "Atomization, listed": lambda: list(model),
        "Atomization, in": lambda: atoms[-1] in model,
        "Atomization, pickled, ==": lambda: pickle.loads(pickle.dumps(model)) == model,
        "Atomization, |": lambda: model | other,
        "Atomization.respecting": lambda: model.respecting(theory),
        "Atomization.satisfies": lambda: model.satisfies(theory),
        "Atomization.discriminating": lambda: model.discriminating(left, right),
        "Atomization.remove_redundant": model.remove_redundant,
        "Atomization.is_equivalent": lambda: model.is_equivalent(other),
        "Atomization.restrict": lambda: model.restrict(range(0, signature.size, 2)),
        "Atomization.save": lambda: model.save(model_path),
        "load_model": lambda: aml.load_model(model_path),
        "merge_models": lambda: aml.merge_models(restricted, named),
        "size_spectrum, sizes": lambda: aml.size_spectrum(model),
        "misses": lambda: aml.misses(model, left, right),
        "miss_counts": lambda: aml.miss_counts(model, lefts, rights),
        "fewest_misses": lambda: aml.fewest_misses(model, lefts, rights),
        "aml_spec.verify": lambda: verify(model, theory),
    }


def time_call(call: Callable[[], object]) -> float:
    """Return the minimum CPU time of two to five calls of `call`, in milliseconds."""
    seconds: list[float] = []
    while len(seconds) < 2 or (len(seconds) < 5 and sum(seconds) < 0.1):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return 1000 * min(seconds)


def time_import(module: str) -> float:
    """Return the CPU milliseconds to start Python and import `module`; `sys` gives the start."""
    seconds = []
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    for _ in range(3):
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True, env=environment)
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
    return 1000 * min(seconds)


def main() -> None:
    """Print the Markdown table of times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the calls whose name contains this text")
    only = parser.parse_args().only
    table: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as directory:
        inputs = [
            (make_calls, scale)
            for make_calls in (make_rule_calls, make_row_calls)
            for scale in (1, 8)
        ]
        for column, (make_calls, scale) in enumerate(inputs):
            theory, specific_calls = make_calls(scale)
            calls = make_common_calls(theory, Path(directory)) | specific_calls
            # Otherwise the call that triggered a full collection would pay for scanning the inputs.
            gc.freeze()
            for name, call in calls.items():
                if only in name:
                    table.setdefault(name, [""] * len(inputs))[column] = f"{time_call(call):.2f}"
    print("| Call | Rules, small | Rules, large | Rows, small | Rows, large |")
    print("|---|--:|--:|--:|--:|")
    for name, times in table.items():
        print("|", " | ".join([name.replace("|", r"\|"), *times]), "|")
    for module in ("sys", "numpy", "aml_ref", "aml_fast"):
        if only in f"import {module}":
            print(f"| import {module} | {time_import(module):.0f} | | | |")


if __name__ == "__main__":
    main()
