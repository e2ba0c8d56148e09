"""Write the version 1 model file that the tests load, with the probabilities that it gave.

    python tests/data/make_model_v1.py

Once a version is released its file stays as it is, to show that later code still reads it.
"""

import json
from pathlib import Path

import pandas as pd

from aml_learn import AMLClassifier

TABLE = {
    "size": [0.5, None, 2.5, 3.0, 9.0, 4.0],
    "when": ["2020-01-01", "2020-03-01", "2021-01-01", None, "2019-05-05", "2022-02-02"],
    "colour": ["red", "blue", None, "red", "green", "blue"],
}

if __name__ == "__main__":
    X, here = pd.DataFrame(TABLE), Path(__file__).parent
    model = AMLClassifier().fit(X, ["a", "a", "b", "b", "c", "c"])
    model.save(here / "model_v1.aml")
    record = {"table": TABLE, "probabilities": model.predict_proba(X).tolist()}
    (here / "model_v1.json").write_text(json.dumps(record) + "\n")
