"""Mean macro-F1 with one component of a preset changed at a time."""

from dataclasses import replace
from typing import Any

import pandas as pd

from aml_learn import AMLClassifier
from aml_learn.training.config import PRESETS, PaperConfig, TrainingConfig
from benchmarks.common.datasets import (
    CLASSIFICATION_COLLECTIONS,
    Case,
    create_parser,
    list_names,
    load_split,
)
from benchmarks.common.evaluation import evaluate_classifier

Variants = dict[str, dict[str, Any]]
"""The parameters of `AMLClassifier`, by description. `preset` may be a `TrainingConfig`."""

DEFAULT_VARIANTS: Variants = {
    "default": {"class_weight": "balanced"},
    "plain embedding": {"embedding": "plain", "class_weight": "balanced"},
    "fewest misses": {"readout": "misses"},
}
LEVEL_COUNTS = {"tables": (8, 16, 32, 64), "images": (2, 4, 8, 16)}


def create_paper_config(**changes: Any) -> TrainingConfig:
    """Return the paper preset with `changes` to the fields of its `PaperConfig`."""
    return replace(PRESETS["paper"], learner=PaperConfig(**changes))


def create_paper_variants(collection: str) -> Variants:
    """Return the paper preset with other level counts, trace constraints and readout."""
    defaults, variants = PaperConfig(), {}
    for level_count in LEVEL_COUNTS[collection]:
        images = replace(defaults.images, n_levels=level_count)
        config = create_paper_config(n_table_levels=level_count, images=images)
        variants[f"{level_count} levels"] = {"preset": config}
    minimal_options = replace(defaults.options, trace_constraints="minimal")
    return variants | {
        "minimal form": {"preset": create_paper_config(options=minimal_options)},
        "fewest misses": {"preset": "paper", "readout": "misses"},
    }


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("collection", choices=CLASSIFICATION_COLLECTIONS)
    parser.add_argument("preset", choices=["default", "paper"])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000])
    args = parser.parse_args()
    directory, collection = args.data_directory, args.collection
    variants = DEFAULT_VARIANTS if args.preset == "default" else create_paper_variants(collection)
    for row_count in args.rows:
        cases = [Case(collection, name, row_count) for name in list_names(directory, collection)]
        for description, parameters in variants.items():
            means = pd.DataFrame(
                evaluate_classifier(AMLClassifier(**parameters), load_split(directory, case))
                for case in cases
            ).mean()
            result = f"{means['f1']:.3f}, {means['seconds']:.2f} s"
            print(f"{collection}, {row_count} rows, {description}: {result}", flush=True)


if __name__ == "__main__":
    main()
