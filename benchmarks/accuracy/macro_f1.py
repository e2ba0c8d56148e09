"""Macro-F1, log loss and fit time of the named classifiers, over many data sets and splits.

After an interruption, the same command resumes the run.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.baselines import BASELINES
from benchmarks.common.datasets import CLASSIFICATION_COLLECTIONS, Case, create_parser, list_names
from benchmarks.common.evaluation import (
    AML_VARIANTS,
    SearchBudget,
    evaluate_tuned,
    evaluate_untuned,
)
from benchmarks.common.summaries import compute_geometric_mean

TUNED_BASELINES = {f"tuned-{name}": name for name in BASELINES}


def print_summary(results: pd.DataFrame) -> None:
    """Print the means by training size and model, then each data set's macro-F1."""
    aggregations = {"f1": "mean", "log_loss": "mean", "seconds": compute_geometric_mean}
    print(results.groupby(["rows", "model"]).agg(aggregations).round(4), end="\n\n")
    print(results.pivot_table("f1", "name", ["rows", "model"]).round(3).to_string())


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("collection", choices=CLASSIFICATION_COLLECTIONS)
    parser.add_argument("models", nargs="+", choices=[*AML_VARIANTS, *BASELINES, *TUNED_BASELINES])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--results", type=Path, default=Path("accuracy.jsonl"))
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    args = parser.parse_args()

    directory = args.data_directory
    grid = itertools.product(list_names(directory, args.collection), args.rows, args.seeds)
    cases = [Case(args.collection, name, row_count, seed) for name, row_count, seed in grid]
    results = []
    for model_name in args.models:
        jobs = [case.to_job(model=TUNED_BASELINES.get(model_name, model_name)) for case in cases]
        if model_name in TUNED_BASELINES:
            scores = evaluate_tuned(directory, jobs, SearchBudget(), args.results, args.jobs)
        else:
            scores = evaluate_untuned(directory, jobs, args.results, args.jobs)
        results += [{"log_loss": np.nan} | score | {"model": model_name} for score in scores]
    print_summary(pd.DataFrame(results))


if __name__ == "__main__":
    main()
