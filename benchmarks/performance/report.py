"""CPU time of `create_report`, with the default preset and two columns of subgroups."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier, AMLRegressor, create_report
from benchmarks.common.timing import time_call
from benchmarks.performance.estimator_options import make_loans

ROW_COUNTS = (1000, 10_000)


def time_reports(row_count: int, path: Path) -> dict[str, float]:
    """Return the CPU seconds of each kind of report, on a table of `row_count` rows."""
    X, score = make_loans(row_count)
    labels = np.where(score > 0, "approved", "refused")
    create = partial(create_report, X=X, path=path, subgroups=["town", "age"], verbose=False)
    calls = {
        "two classes": partial(create, AMLClassifier(), y=labels),
        "in time order": partial(create, AMLClassifier(), y=labels, times=np.arange(row_count)),
        "a short model": partial(create, AMLClassifier(max_conditions=30), y=labels),
        "five classes": partial(create, AMLClassifier(), y=pd.qcut(score, 5, labels=False)),
        "regression": partial(create, AMLRegressor(), y=score),
    }
    return {name: time_call(call)[1] for name, call in calls.items()}


def main() -> None:
    """Run the benchmark."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        path = Path(directory, "report.html")
        seconds = {f"{count:,} rows": time_reports(count, path) for count in ROW_COUNTS}
    print("CPU seconds")
    print(pd.DataFrame(seconds).to_markdown(floatfmt=",.1f"))


if __name__ == "__main__":
    main()
