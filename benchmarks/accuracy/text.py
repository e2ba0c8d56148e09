"""Accuracy on a text column, beside TF-IDF of words and bigrams with tuned logistic regression."""

import warnings

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from aml_learn import AMLClassifier
from benchmarks.common.datasets import Case, Split, create_parser, list_names, load_split

SEED_COUNT = 5


def measure_accuracies(split: Split) -> tuple[float, float]:
    """Return the test accuracy of AML and that of the TF-IDF baseline."""
    classifier = AMLClassifier().fit(split.X_train, split.y_train)
    search = GridSearchCV(LogisticRegression(max_iter=300), {"alpha": [1, 0.1, 0.01, 0.001]}, cv=3)
    baseline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), search)
    baseline.fit(split.X_train.iloc[:, 0], split.y_train)
    return (
        classifier.score(split.X_test, split.y_test),
        baseline.score(split.X_test.iloc[:, 0], split.y_test),
    )


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in list_names(args.data_directory, "text"):
        cases = [Case("text", name, args.rows, seed) for seed in range(SEED_COUNT)]
        accuracies = [measure_accuracies(load_split(args.data_directory, case)) for case in cases]
        aml_accuracy, baseline_accuracy = np.mean(accuracies, axis=0)
        print(f"{name}: {aml_accuracy:.3f} against {baseline_accuracy:.3f}")


if __name__ == "__main__":
    main()
