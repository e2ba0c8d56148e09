"""The sizes and accuracy of our models, on two runs whose figures the method's authors publish.

Both are on black-and-white MNIST, with the minimal trace constraints.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import aml_fast as aml
import aml_ref
from aml_ref.draws import Work
from aml_ref.training.schedules import Sampler
from benchmarks.common.datasets import create_parser
from benchmarks.performance.engine import create_trainers
from benchmarks.performance.engine_workloads import load_first_digits

NOTEBOOK_IMAGE_COUNT = 200
NOTEBOOK_BATCH_SIZE = 100
NOTEBOOK_BATCH_COUNT = 100
TUTORIAL_BATCH_COUNT = 23


def notebook_schedule(
    theory: aml_ref.Theory, batch: int, sample: Sampler
) -> tuple[Sequence[int], Sequence[int]]:
    """Select the next 100 examples of shuffled epochs, with their negatives."""
    example_count = len(theory.positive)
    epoch, start = divmod(batch * NOTEBOOK_BATCH_SIZE, example_count)
    order = sample(example_count, example_count, Work.PASS, epoch)
    positive = order[start : start + NOTEBOOK_BATCH_SIZE]
    return positive, theory.rivals(positive)


def measure_notebook(data_directory: Path) -> None:
    """Print the size of the union, and the accuracy of its tenth, as means over the seeds."""
    workload = load_first_digits(data_directory, NOTEBOOK_IMAGE_COUNT)
    task, results = workload.embed(), []
    for trainer in create_trainers(task.theory):
        for _ in range(NOTEBOOK_BATCH_COUNT):
            trainer.step(task.theory, notebook_schedule)
        reduced = aml.reduce_union(trainer.union, task.theory, seed=trainer.seed)
        results.append((len(trainer.union), workload.measure_accuracy(reduced, task)))
    union_size, accuracy = np.mean(results, axis=0)
    print(f"notebook: union {union_size:,.0f}, accuracy of the reduced union {accuracy:.2%}")


def measure_tutorial(data_directory: Path) -> None:
    """Print the sizes of the models at batch 22, as means over the seeds."""
    theory, results = load_first_digits(data_directory).embed().theory, []
    for trainer in create_trainers(theory):
        for _ in range(TUTORIAL_BATCH_COUNT):
            trainer.step(theory, aml.tutorial_schedule)
        master = trainer.master
        results.append((len(trainer.union), len(master), aml.size_spectrum(master)[1]))
    union_size, master_size, principal_count = np.mean(results, axis=0)
    print(
        f"tutorial, batch 22: union {union_size:,.0f}, master {master_size:,.0f}, "
        f"of which {principal_count:,.0f} have one constant"
    )


def main() -> None:
    """Run the benchmark."""
    data_directory = create_parser(__doc__).parse_args().data_directory
    measure_notebook(data_directory)
    measure_tutorial(data_directory)


if __name__ == "__main__":
    main()
