"""The comparison of arXiv:2605.22155: untuned AML classifiers against tuned baselines.

After an interruption, the same command resumes the run, and so does one with more --settings.
"""

import argparse
import importlib.util
import sys
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.report import write_report
from benchmarks.common.baselines import BASELINES
from benchmarks.common.datasets import Case, create_parser, list_names, load_split
from benchmarks.common.evaluation import SearchBudget, evaluate_tuned, evaluate_untuned
from benchmarks.common.openml import fetch_dataset

TRAINING_SIZES = [50, 100, 200, 500, 1000, 2000]
AML_MODELS = ["default", "default-misses", "paper", "paper-misses"]


def list_cases(args: argparse.Namespace, collection: str) -> list[Case]:
    """Return a case for each data set, seed, and training size that the set has enough rows for."""
    cases = []
    for name in list_names(args.data_directory, collection):
        largest = load_split(args.data_directory, Case(collection, name, max(args.rows)))
        sizes = [size for size in args.rows if size <= len(largest.y_train)]
        cases += [Case(collection, name, size, seed) for size in sizes for seed in args.seeds]
    return cases


def list_baselines(collection: str) -> list[str]:
    """Return the names of the baselines that can run on `collection`."""
    names = [name for name in BASELINES if name != "cnn"]
    if collection != "images":
        return names
    if importlib.util.find_spec("torch"):
        return [*names, "cnn"]
    print("PyTorch is not installed, so the CNN is skipped.", file=sys.stderr)
    return names


def compare_models(
    args: argparse.Namespace, collection: str, cases: list[Case], budget: SearchBudget
) -> pd.DataFrame:
    """Return a row of test scores for each of `cases` and each model."""
    baselines, journal_path = list_baselines(collection), args.out / "journal.jsonl"
    baseline_jobs = [case.to_job(model=name) for case in cases for name in baselines]
    aml_jobs = [case.to_job(model=name) for case in cases for name in AML_MODELS]
    results = evaluate_tuned(args.data_directory, baseline_jobs, budget, journal_path, args.jobs)
    results += evaluate_untuned(args.data_directory, aml_jobs, journal_path, args.jobs)
    return pd.DataFrame(results).assign(settings=budget.config_count, folds=budget.fold_count)


def parse_arguments() -> argparse.Namespace:
    """Return the validated command-line arguments."""
    budget, parser = SearchBudget(), create_parser(__doc__)
    parser.add_argument(
        "--openml",
        nargs="+",
        default=[],
        metavar="NAME",
        help="sets to fetch first, as NAME@VERSION; images need a shape, as in mnist_784@1:28x28",
    )
    parser.add_argument("--out", type=Path, default=Path("comparison"))
    parser.add_argument(
        "--settings", type=int, default=budget.config_count, help="the paper has 200"
    )
    parser.add_argument("--image-settings", type=int, help="replaces --settings for images")
    parser.add_argument("--folds", type=int, default=budget.fold_count, help="the paper has 5")
    parser.add_argument("--rows", type=int, nargs="+", default=TRAINING_SIZES)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--jobs", type=int, default=-1, help="processes; all cores by default")
    args = parser.parse_args()
    args.image_settings = args.image_settings or args.settings
    if min(args.settings, args.image_settings) < 1 or args.folds < 2:
        parser.error("--settings and --image-settings must be at least 1, and --folds at least 2")
    return args


def main() -> None:
    """Run the benchmark, and print the path of its report."""
    args = parse_arguments()
    for request in args.openml:
        fetch_dataset(args.data_directory, request)
    config_counts = {"tables": args.settings, "images": args.image_settings}
    cases = {collection: list_cases(args, collection) for collection in config_counts}
    if not any(cases.values()):
        sys.exit(
            f"{args.data_directory} has no data set of {min(args.rows)} training rows "
            "in tables/ or images/"
        )
    args.out.mkdir(parents=True, exist_ok=True)
    results = [
        compare_models(args, collection, cases[collection], SearchBudget(config_count, args.folds))
        for collection, config_count in config_counts.items()
        if cases[collection]
    ]
    print(write_report(pd.concat(results, ignore_index=True), args.out))


if __name__ == "__main__":
    main()
