"""How well `AMLClassifier.suspects` finds training labels that were changed at random."""

from typing import Literal

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from aml_learn import AMLClassifier
from benchmarks.common.datasets import Case, Split, create_parser, list_names, load_split

Preset = Literal["default", "paper"]

TRAINING_SIZE = 1000
CHANGED_FRACTION = 0.05
PRESETS: dict[str, list[Preset]] = {"tables": ["default", "paper"], "images": ["default"]}


def measure_detection(split: Split, preset: Preset, seed: int) -> dict[str, float]:
    """Return the AUC of the ranking, and its precision at the number of changed labels."""
    rng = np.random.default_rng(seed)
    classes, y = np.unique(split.y_train, return_inverse=True)
    is_changed = rng.permutation(len(y)) < CHANGED_FRACTION * len(y)
    y = np.where(is_changed, (y + rng.integers(1, len(classes), len(y))) % len(classes), y)
    issues = AMLClassifier(preset).fit(split.X_train, y).suspects(split.X_train, y, None)
    is_changed_by_rank = is_changed[[issue.row for issue in issues]]
    return {
        "precision": float(is_changed_by_rank[: is_changed.sum()].mean()),
        "AUC": float(roc_auc_score(is_changed_by_rank, -np.arange(len(y)))),
    }


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    results = []
    for collection, presets in PRESETS.items():
        for name in list_names(args.data_directory, collection):
            case = Case(collection, name, TRAINING_SIZE, args.seed)
            for preset in presets:
                scores = measure_detection(load_split(args.data_directory, case), preset, args.seed)
                results.append({"collection": collection, "preset": preset, "name": name, **scores})
    table = pd.DataFrame(results).set_index(["collection", "preset", "name"])
    print(table.round(2).to_string())
    print(table.groupby(["collection", "preset"]).agg(["mean", "min", "max"]).round(2))


if __name__ == "__main__":
    main()
