"""`aml demo`: train on the digit images that come with scikit-learn."""

import time

from aml_learn.cli import output
from aml_learn.cli.options import JsonOption

EXAMPLE_DIGITS = (0, 1, 7)
TEST_FRACTION = 0.3


def run_demo(as_json: JsonOption = False) -> None:
    """Train on handwritten digits, and show the accuracy, the time and a few atoms."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from aml_learn.estimators import AMLClassifier

    digits = load_digits()
    X_train, X_test, y_train, y_test = train_test_split(
        digits.images,
        digits.target,
        test_size=TEST_FRACTION,
        stratify=digits.target,
        random_state=0,
    )
    start_time = time.perf_counter()
    # Rules on raw pixels are the easiest to read.
    classifier = AMLClassifier(embedding="plain", n_jobs=-1).fit(X_train, y_train)
    seconds = time.perf_counter() - start_time
    accuracy = classifier.score(X_test, y_test)
    rules = [str(rule) for digit in EXAMPLE_DIGITS for rule in classifier.rules(1, against=digit)]
    atom_count = len(classifier.atoms_)

    if as_json:
        output.print_json(
            {
                "train_rows": len(X_train),
                "test_rows": len(X_test),
                "atoms": atom_count,
                "accuracy": accuracy,
                "seconds": seconds,
                "rules": rules,
            }
        )
        return
    output.print_lines(
        f"Learned {atom_count:,} atoms from {len(X_train):,} images of digits in {seconds:.2f} s.",
        f"Accuracy on {len(X_test):,} test images: {accuracy:.1%}",
        "",
        "Each rule is evidence against a digit. Pixels are [row, column], with values 0 to 16:",
        *(f"  {rule}" for rule in rules),
        "",
        "Try your own table: aml fit DATA.csv --target COLUMN --model model.aml",
    )
