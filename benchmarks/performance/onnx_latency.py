"""CPU time of exported models in onnxruntime, beside `predict_proba`, on one thread."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier
from benchmarks.common.timing import measure_best_time
from benchmarks.performance.estimator_options import make_loans

TRAINING_ROW_COUNT = 3000
BATCH_SIZES = (1, 100, 10_000)
MODEL_PARAMETERS: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"preset": "fast"},
    "short": {"max_conditions": 30},
}


def measure_model(model: AMLClassifier, X: pd.DataFrame) -> dict[str, float]:
    """Return the milliseconds for each batch size and runtime. Both must give the same result."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString(), options)
    milliseconds = {}
    for batch_size in BATCH_SIZES:
        batch = X[:batch_size]
        inputs = {
            value.name: batch[value.name].to_numpy(object if "string" in value.type else float)
            for value in session.get_inputs()
        }
        run_session = partial(session.run, ["probabilities"], inputs)
        np.testing.assert_allclose(run_session()[0], model.predict_proba(batch), atol=1e-4)
        calls = {"onnxruntime": run_session, "predict_proba": partial(model.predict_proba, batch)}
        for runtime, call in calls.items():
            milliseconds[f"{runtime}, batch of {batch_size:,}"] = 1000 * measure_best_time(call, 3)
    return milliseconds


def main() -> None:
    """Run the benchmark."""
    warnings.simplefilter("ignore")
    X, score = make_loans(TRAINING_ROW_COUNT)
    new_rows, _ = make_loans(max(BATCH_SIZES))
    results = {}
    with threadpool_limits(1):
        for name, parameters in MODEL_PARAMETERS.items():
            model = AMLClassifier(**parameters).fit(X, score > 0)
            results[f"{name}, {len(model.atoms_):,} rules"] = measure_model(model, new_rows)
    print("CPU milliseconds")
    print(pd.DataFrame(results).to_markdown(floatfmt=",.2f"))


if __name__ == "__main__":
    main()
