"""Short models beside other interpretable models and a random forest, each with its size.

The size counts conditions: a tree's splits, RuleFit's conditions and linear terms, and the steps
of EBM's shape functions. FIGS, RuleFit and EBM need `pip install ".[readable]"`.
"""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier, AMLRegressor
from benchmarks.common.baselines import create_one_hot_encoder
from benchmarks.common.datasets import (
    TABLE_COLLECTIONS,
    TASKS,
    Case,
    Split,
    create_parser,
    list_names,
    load_split,
)
from benchmarks.common.journal import Record, run_jobs
from benchmarks.common.summaries import compute_coverage
from benchmarks.common.timing import time_call

GENERAL_MODELS = ["aml-12", "aml-30", "aml", "tree-12", "tree-30", "forest"]
BINARY_MODELS = ["figs-12", "figs-30", "rulefit-12", "ebm"]
"""Models for two classes only. In both lists, the number after a name is the size limit."""
MIN_PROBABILITY = 0.001
"""Log loss clips probabilities to this, since a tree can give 0."""


class SizedModel(NamedTuple):
    """A fitted estimator and its size."""

    estimator: Any
    condition_count: int


def fit_aml(split: Split, max_size: int | None, seed: int) -> SizedModel:
    """Fit a short model, or a full one if `max_size` is None."""
    estimator_type = AMLRegressor if split.task == "regression" else AMLClassifier
    estimator = estimator_type(max_conditions=max_size, random_state=seed)
    estimator.fit(split.X_train, split.y_train)
    return SizedModel(estimator, len(estimator.model_.rules.indices))


def fit_tree(split: Split, max_size: int, seed: int) -> SizedModel:
    """Fit a tree whose leaf count and minimum leaf size are chosen by 3-fold cross-validation."""
    if split.task == "regression":
        tree = DecisionTreeRegressor(random_state=seed)
    else:
        tree = DecisionTreeClassifier(criterion="entropy", random_state=seed)
    scoring = {"binary": "roc_auc", "multiclass": "neg_log_loss", "regression": "r2"}[split.task]
    grid = {
        "max_leaf_nodes": [max_size // divisor + 1 for divisor in (1, 2, 4)],
        "min_samples_leaf": [5, 20],
    }
    search = GridSearchCV(tree, grid, scoring=scoring, cv=3).fit(split.X_train, split.y_train)
    return SizedModel(search.best_estimator_, search.best_estimator_.get_n_leaves() - 1)


def fit_forest(split: Split, max_size: None, seed: int) -> SizedModel:
    """Fit a random forest of 200 trees."""
    forest_type = RandomForestRegressor if split.task == "regression" else RandomForestClassifier
    forest = forest_type(200, random_state=seed).fit(split.X_train, split.y_train)
    return SizedModel(forest, sum(tree.get_n_leaves() - 1 for tree in forest.estimators_))


def fit_figs(split: Split, max_size: int, seed: int) -> SizedModel:
    """Fit a sum of trees with at most `max_size` splits."""
    from imodels import FIGSClassifier

    figs = FIGSClassifier(max_rules=max_size, random_state=seed).fit(split.X_train, split.y_train)
    return SizedModel(figs, figs.complexity_)


def fit_rulefit(split: Split, max_size: int, seed: int) -> SizedModel:
    """Fit RuleFit, for which `max_size` limits the rules and not the conditions."""
    from imodels import RuleFitClassifier

    rulefit = RuleFitClassifier(n_estimators=50, max_rules=max_size, cv=False, random_state=seed)
    rulefit.fit(split.X_train, split.y_train)
    linear_count = int(np.count_nonzero(rulefit.coef[: split.X_train.shape[1]]))
    return SizedModel(rulefit, linear_count + sum(len(rule.agg_dict) for rule in rulefit.rules_))


def fit_ebm(split: Split, max_size: None, seed: int) -> SizedModel:
    """Fit an explainable boosting machine."""
    from interpret.glassbox import ExplainableBoostingClassifier

    ebm = ExplainableBoostingClassifier(
        interactions=5, outer_bags=2, max_bins=64, n_jobs=1, random_state=seed
    ).fit(split.X_train, split.y_train)
    return SizedModel(ebm, sum(len(np.unique(scores)) - 1 for scores in ebm.term_scores_))


LEARNERS: dict[str, Callable[..., SizedModel]] = {
    "aml": fit_aml,
    "tree": fit_tree,
    "forest": fit_forest,
    "figs": fit_figs,
    "rulefit": fit_rulefit,
    "ebm": fit_ebm,
}


def score_regressor(regressor: Any, X: Any, y: np.ndarray) -> Record:
    """Return the RMSE over the standard deviation, and the coverage of any intervals."""
    scores = {"RMSE / sd": root_mean_squared_error(y, regressor.predict(X)) / y.std()}
    if isinstance(regressor, AMLRegressor):
        scores["in 90% interval"] = compute_coverage(y, regressor.predict_interval(X))
    return scores


def score_classifier(classifier: Any, X: Any, y: np.ndarray) -> Record:
    """Return accuracy, mean confidence, log loss, and for two classes the AUC."""
    probabilities = classifier.predict_proba(X)
    scores = {"AUC": roc_auc_score(y, probabilities[:, 1])} if probabilities.shape[1] == 2 else {}
    return scores | {
        "accuracy": np.mean(probabilities.argmax(axis=1) == y),
        "confidence": probabilities.max(axis=1).mean(),
        "log loss": -np.log(probabilities[np.arange(len(y)), y].clip(MIN_PROBABILITY)).mean(),
    }


def evaluate_job(data_directory: Path, job: Record) -> Record:
    """Return the size, the fit time and the test scores of the job's model."""
    case = Case.from_job(job)
    split = load_split(data_directory, case)
    learner_name, _, size_text = job["model"].partition("-")
    if learner_name != "aml":
        encoder = create_one_hot_encoder(SimpleImputer(strategy="median")).fit(split.X_train)
        X_train, X_test = encoder.transform(split.X_train), encoder.transform(split.X_test)
        split = split._replace(X_train=X_train, X_test=X_test)
    max_size = int(size_text) if size_text else None
    model, seconds = time_call(partial(LEARNERS[learner_name], split, max_size, case.seed))
    score = score_regressor if split.task == "regression" else score_classifier
    scores = score(model.estimator, split.X_test, split.y_test)
    return {"conditions": int(model.condition_count), "seconds": seconds, **scores}


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("journal", type=Path, help="a file that keeps the results")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--models", nargs="+", choices=GENERAL_MODELS + BINARY_MODELS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    directory = args.data_directory
    all_cases = [
        Case(collection, name, args.rows, seed)
        for collection in TABLE_COLLECTIONS
        for name in list_names(directory, collection)
        for seed in range(args.seeds)
    ]
    for task in args.tasks:
        cases = [case for case in all_cases if load_split(directory, case).task == task]
        supported = GENERAL_MODELS + BINARY_MODELS if task == "binary" else GENERAL_MODELS
        model_names = [name for name in args.models or supported if name in supported]
        jobs = [case.to_job(model=name) for name in model_names for case in cases]
        with threadpool_limits(1):
            results = pd.DataFrame(run_jobs(args.journal, jobs, partial(evaluate_job, directory)))
        scores = results.drop(columns=["kind", "name", "rows", "seed"])
        print(f"\n{task}: {results['name'].nunique()} tables")
        print(scores.groupby("model", sort=False).mean().round(3).to_markdown())


if __name__ == "__main__":
    main()
