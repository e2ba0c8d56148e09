"""The baseline classifiers, each on one thread, and their search spaces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import loguniform, randint, uniform
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from xgboost import XGBClassifier

CLASS_WEIGHTS = [None, "balanced"]
BOOSTING_SPACE = {
    "n_estimators": randint(50, 400),
    "learning_rate": loguniform(0.02, 0.3),
    "subsample": uniform(0.6, 0.4),
    "colsample_bytree": uniform(0.4, 0.6),
    "reg_lambda": loguniform(0.1, 10),
}
PIXEL_BOOSTING_SPACE = {
    # Adjacent pixels and gray levels are redundant, so a tree needs few of them.
    "n_estimators": randint(50, 250),
    "learning_rate": loguniform(0.05, 0.3),
    "colsample_bytree": loguniform(0.03, 0.2),
    "max_bin": [16, 32],
}


class Baseline(NamedTuple):
    """A classifier with its library's defaults, and the distributions that a search samples."""

    estimator: Any
    search_space: dict[str, Any]


class WeightedXGBoost(XGBClassifier):  # type: ignore[misc]
    """XGBoost with balanced class weights as a hyperparameter."""

    def __init__(self, *, balanced: bool = False, **parameters: Any) -> None:
        super().__init__(**parameters)
        self.balanced = balanced

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the parameters of the booster, which does not know `balanced`."""
        return {key: value for key, value in super().get_xgb_params().items() if key != "balanced"}

    def fit(self, X: Any, y: Any) -> Any:
        """Fit the booster, with class weights as sample weights if `balanced` is set."""
        weights = compute_sample_weight("balanced", y) if self.balanced else None
        return super().fit(X, y, sample_weight=weights)


def flatten_pixels(images: np.ndarray) -> Any:
    """Return a row for each image, with pixels from 0 to 1."""
    return images.reshape(len(images), -1) / np.float32(255)


def create_one_hot_encoder(numeric_transformer: Any = "passthrough") -> Any:
    """Return a transformer that one-hot encodes the categorical columns of a frame."""
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (categories, make_column_selector(dtype_include="category")), remainder=numeric_transformer
    )


def _create_standardizer() -> Any:
    """Return a one-hot encoder that also imputes and standardizes the numeric columns."""
    return create_one_hot_encoder(
        make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    )


def _add_encoder(
    collection: str, table_encoder: Any, model: Any, space: dict[str, Any]
) -> Baseline:
    """Return `model` in a pipeline that flattens images, or applies `table_encoder` to tables."""
    encoder = FunctionTransformer(flatten_pixels) if collection == "images" else table_encoder
    pipeline = Pipeline([("encoder", encoder), ("model", model)])
    return Baseline(pipeline, {f"model__{name}": values for name, values in space.items()})


def create_mlp(collection: str, seed: int) -> Baseline:
    """Return a multilayer perceptron."""
    space = {
        "hidden_layer_sizes": [(64,), (128,), (256,), (128, 64)],
        "alpha": loguniform(1e-4, 1),
        "learning_rate_init": loguniform(5e-4, 3e-3 if collection == "images" else 2e-2),
        "max_iter": randint(30, 100 if collection == "images" else 200),
    }
    return _add_encoder(collection, _create_standardizer(), MLPClassifier(random_state=seed), space)


def create_svm(collection: str, seed: int) -> Baseline:
    """Return a support vector machine with an RBF kernel."""
    space = {
        "C": loguniform(0.5, 200),
        "gamma": loguniform(0.001, 0.1 if collection == "images" else 0.3),
        "class_weight": CLASS_WEIGHTS,
    }
    return _add_encoder(collection, _create_standardizer(), SVC(), space)


def create_forest(collection: str, seed: int) -> Baseline:
    """Return a random forest."""
    space = {
        "n_estimators": randint(100, 300),
        "max_features": ["sqrt", "log2", 0.3] if collection == "tables" else ["sqrt", "log2"],
        "min_samples_leaf": [1, 1, 2, 4],
        "class_weight": CLASS_WEIGHTS,
    }
    return _add_encoder(
        collection, create_one_hot_encoder(), RandomForestClassifier(200, random_state=seed), space
    )


def create_xgboost(collection: str, seed: int) -> Baseline:
    """Return XGBoost's classifier."""
    space = BOOSTING_SPACE | {
        "max_depth": randint(2, 10),
        "min_child_weight": loguniform(0.3, 5),
        "balanced": [False, True],
    }
    model = WeightedXGBoost(n_jobs=1, enable_categorical=True, random_state=seed)
    return _adapt_booster(collection, model, space)


def create_lightgbm(collection: str, seed: int) -> Baseline:
    """Return LightGBM's classifier."""
    space = BOOSTING_SPACE | {
        "num_leaves": randint(4, 32),
        "min_child_samples": randint(2, 20),
        "class_weight": CLASS_WEIGHTS,
    }
    model = LGBMClassifier(
        n_jobs=1, subsample_freq=1, force_col_wise=True, verbose=-1, random_state=seed
    )
    # By default a group of categories needs 100 rows, so a small table could not split on any.
    model.set_params(min_data_per_group=5)
    return _adapt_booster(collection, model, space)


def _adapt_booster(collection: str, model: Any, space: dict[str, Any]) -> Baseline:
    """Return a booster that takes tables as they are, and images as flattened pixels."""
    if collection == "tables":
        return Baseline(model, space)
    return _add_encoder(collection, None, model, space | PIXEL_BOOSTING_SPACE)


def create_cnn(collection: str, seed: int) -> Baseline:
    """Return a small convolutional network. Only this baseline needs PyTorch."""
    from benchmarks.common.cnn import SmallCNN

    space = {
        "channels": [16, 32],
        "dropout": uniform(0, 0.5),
        "learning_rate": loguniform(1e-3, 1e-2),
        "weight_decay": loguniform(1e-3, 0.3),
        "epochs": randint(10, 30),
        "shift": [0, 1, 2],
        "class_weight": CLASS_WEIGHTS,
    }
    return Baseline(SmallCNN(random_state=seed), space)


BASELINES: dict[str, Callable[[str, int], Baseline]] = {
    "mlp": create_mlp,
    "svm": create_svm,
    "forest": create_forest,
    "xgboost": create_xgboost,
    "lightgbm": create_lightgbm,
    "cnn": create_cnn,
}
