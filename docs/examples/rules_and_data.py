"""Two stated rules beside a few labeled rows, on a synthetic pump."""

import functools
import random
import statistics

import aml_fast as aml  # or aml_ref

Row = dict[str, int]

SENSOR_VALUES = range(10)

vocabulary = aml.Vocabulary()
sensors = {
    name: vocabulary.scale(name, SENSOR_VALUES)
    for name in ("heat", "pressure", "flow", "shake", "noise")
}
alarm, calm = vocabulary.constant("alarm"), vocabulary.constant("calm")

# Two of the four causes of an alarm are known. The others must be learned from the rows.
KNOWN_CAUSES = [
    {"pressure": range(7, 10), "flow": range(4)},
    {"heat": range(6, 10), "shake": range(7, 10)},
]


def add_rule(theory: aml.Theory, cause: dict[str, range]) -> aml.Theory:
    """Return `theory` with two duples that classify every row within `cause` as an alarm.

    Alarm lies below the constants that all these rows share, and calm not even below their product.
    """
    ranges = [(scale, cause.get(name, SENSOR_VALUES)) for name, scale in sensors.items()]
    shared = aml.join(
        scale.at_least[min(values)] | scale.at_most[max(values)] for scale, values in ranges
    )
    product = aml.join(scale.term(value) for scale, values in ranges for value in values)
    return theory.extended(positive=[(alarm, shared)], negative=[(calm, product)])


def is_alarm(row: Row) -> bool:
    """Return the true label of `row`."""
    return (
        (row["pressure"] >= 7 and row["flow"] <= 3)
        or (row["heat"] >= 6 and row["shake"] >= 7)
        or (row["pressure"] <= 1 and row["flow"] >= 5)
        or row["heat"] >= 9
    )


def has_known_cause(row: Row) -> bool:
    """Return whether one of `KNOWN_CAUSES` applies to `row`."""
    return any(all(row[name] in cause[name] for name in cause) for cause in KNOWN_CAUSES)


def encode_row(row: Row) -> aml.Term:
    """Return the term of `row`."""
    return aml.join(sensors[name].term(value) for name, value in row.items())


def measure_errors(
    train_size: int, seed: int, test_size: int = 1000, batch_count: int = 30
) -> dict[str, float]:
    """Return the test error of each method of using the rules, on the same random rows."""
    rng = random.Random(seed)
    rows = [
        {name: rng.choice(SENSOR_VALUES) for name in sensors} for _ in range(test_size + train_size)
    ]
    test, train = rows[:test_size], rows[test_size:]
    test_terms = [encode_row(row) for row in test]
    data = aml.Theory(
        vocabulary.signature,
        positive=[(alarm if is_alarm(row) else calm, encode_row(row)) for row in train],
        negative=[(calm if is_alarm(row) else alarm, encode_row(row)) for row in train],
    )

    def predict_alarms(theory: aml.Theory) -> list[bool]:
        model = aml.sparse_crossing(theory, batch_count, seed).union
        classes = [alarm, calm]
        return [classes[k] == alarm for k in aml.fewest_misses(model, classes, test_terms)]

    by_rules = [has_known_cause(row) for row in test]
    by_rows = predict_alarms(data)
    predictions_by_method = {
        "rules": by_rules,
        "rows": by_rows,
        "rows, overridden afterward": [a or b for a, b in zip(by_rules, by_rows, strict=True)],
        "rows and rules": predict_alarms(functools.reduce(add_rule, KNOWN_CAUSES, data)),
    }
    return {
        method: statistics.mean(
            p != is_alarm(row) for p, row in zip(predictions, test, strict=True)
        )
        for method, predictions in predictions_by_method.items()
    }


if __name__ == "__main__":
    for train_size in (20, 50, 200, 1000):
        runs = [measure_errors(train_size, seed) for seed in range(30)]
        for method in runs[0]:
            errors = [run[method] for run in runs]
            mean, standard_error = (
                statistics.mean(errors),
                statistics.stdev(errors) / len(errors) ** 0.5,
            )
            print(f"{train_size:4} rows  {mean:5.1%} ± {standard_error:.1%}  {method}")
