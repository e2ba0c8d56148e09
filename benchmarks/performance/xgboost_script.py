"""The XGBoost script that `command.py` times. It is separate to import only what it uses."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray


def read_dataset(path: Path) -> tuple[Any, NDArray[Any]]:
    """Return the features and the labels in one of the files that `command.py` generates."""
    if path.is_dir():
        from PIL import Image

        files = sorted(path.glob("*/*.png"))
        rows = [np.asarray(Image.open(file)).ravel() for file in files]
        return np.array(rows), np.array([file.parent.name for file in files])
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays["X"].reshape(len(arrays["y"]), -1), arrays["y"]
    X = pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)
    y, X = X.pop("label").to_numpy(str), X.drop(columns="id", errors="ignore")
    for name in X.columns if path.stem == "dates" else X.columns.intersection(["day"]):
        X[name] = pd.to_datetime(X[name], dayfirst=True).astype("int64")
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y


def run_task(task: str, path: Path) -> None:
    """Run "fit", "predict" or "explain all" on the file at `path`."""
    X, y = read_dataset(path)
    classes, labels = np.unique(y, return_inverse=True)
    model = xgboost.XGBClassifier(n_jobs=1, enable_categorical=True)
    if task == "fit":
        model.fit(X, labels).save_model("model.ubj")
        return
    model.load_model("model.ubj")
    if task == "predict":
        result = pd.DataFrame({"prediction": classes[model.predict(X)]})
    else:
        matrix = xgboost.DMatrix(X, enable_categorical=True)
        contributions = model.get_booster().predict(matrix, pred_contribs=True).reshape(len(y), -1)
        result = pd.DataFrame(np.sort(contributions, axis=1)[:, -5:])
    result.to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    run_task(sys.argv[1], Path(sys.argv[2]))
