"""A comparison's results as a Markdown page, with critical-difference diagrams."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scikit_posthocs import critical_difference_diagram

from benchmarks.accuracy.significance import (
    ALPHA,
    compare_pairs,
    compute_friedman_p_value,
    compute_mean_ranks,
    count_wins,
)
from benchmarks.common.summaries import compute_geometric_mean

CURVE_STYLES = {
    "default": ("AML, default", "ko-"),
    "paper": ("AML, paper", "k--"),
    "xgboost": ("Tuned XGBoost", "C0"),
    "lightgbm": ("Tuned LightGBM", "C9"),
    "forest": ("Tuned forest", "C2"),
    "svm": ("Tuned SVM", "C1"),
    "mlp": ("Tuned MLP", "C4"),
    "cnn": ("Tuned CNN", "C3"),
}
"""The legend label and the Matplotlib format of each model that has a learning curve."""


def write_report(results: pd.DataFrame, output_directory: Path) -> Path:
    """Write the page, its plots and CSV files of all results, and return the page's path."""
    results.to_csv(output_directory / "results.csv", index=False)
    plot_learning_curves(results).savefig(output_directory / "curves.png", dpi=110)
    blocks = ["# Comparison", "![Macro-F1 against the number of training rows](curves.png)"]
    for collection, collection_results in results.groupby("kind"):
        config_count, fold_count = collection_results[["settings", "folds"]].iloc[0]
        blocks += [
            f"## {collection.capitalize()}",
            f"A baseline is the best of {config_count} random settings, "
            f"by {fold_count}-fold macro-F1.",
            *format_summaries(collection_results),
            *write_pairwise_tests(collection_results, output_directory / collection),
        ]
    page_path = output_directory / "report.md"
    page_path.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return page_path


def format_summaries(results: pd.DataFrame) -> Iterator[str]:
    """Yield a Markdown table for each summary statistic, with a column for each training size."""
    friedman_tests = {
        size: {"cases": str(len(scores)), "p": f"{compute_friedman_p_value(scores):.1e}"}
        for size, scores in pivot_by_size(results, "f1").items()
    }
    yield format_table("Cases, and the Friedman test", friedman_tests)
    model_order = sort_models(results)
    for title, metric, summarize, decimals in [
        ("Mean macro-F1", "f1", pd.DataFrame.mean, 3),
        ("Mean accuracy", "accuracy", pd.DataFrame.mean, 3),
        ("Mean rank by macro-F1", "f1", compute_mean_ranks, 2),
        ("Wins by macro-F1", "f1", count_wins, 1),
        (
            "CPU seconds to fit, with any search (geometric mean)",
            "seconds",
            compute_geometric_mean,
            3,
        ),
    ]:
        tables = pivot_by_size(results, metric)
        columns = {size: summarize(scores[model_order]) for size, scores in tables.items()}
        yield format_table(title, columns, decimals)

    tuned = results.dropna(subset="trials")
    ranges = pivot_by_size(tuned.assign(f1_range=tuned["trials"].map(np.ptp)), "f1_range")
    title = "Cross-validated macro-F1 of the best setting minus the worst (mean)"
    yield format_table(title, {size: scores.mean() for size, scores in ranges.items()})


def write_pairwise_tests(results: pd.DataFrame, path_prefix: Path) -> Iterator[str]:
    """Write the tests of all pairs of models and their diagrams, and yield their Markdown."""
    model_order = sort_models(results)
    f1_tables = {size: scores[model_order] for size, scores in pivot_by_size(results, "f1").items()}
    pairs = {size: compare_pairs(scores) for size, scores in f1_tables.items()}
    pd.concat(pairs, names=["rows"]).droplevel(1).to_csv(f"{path_prefix}-pairs.csv")
    yield "### Pairs over all sizes: Hodges-Lehmann difference, 95% interval and Wilcoxon test"
    formats = ["", "", "+.3f", "+.3f", "+.3f", ".2g", ".2g"]
    yield pairs["all"].to_markdown(index=False, floatfmt=formats)

    yield "### Critical differences\n\nA bar joins models that do not differ significantly."
    for size, scores in f1_tables.items():
        plot_path = Path(f"{path_prefix}-{size}.png")
        size_text = "all sizes" if size == "all" else f"{size} rows"
        title = f"{path_prefix.name.capitalize()}, {size_text}"
        figure = plot_critical_differences(compute_mean_ranks(scores), pairs[size], title)
        figure.savefig(plot_path, dpi=120)
        yield f"![{title}]({plot_path.name})"


def sort_models(results: pd.DataFrame) -> pd.Index:
    """Return the model names by mean rank in macro-F1, best first."""
    return compute_mean_ranks(pivot_by_size(results, "f1")["all"]).sort_values().index


def pivot_by_size(results: pd.DataFrame, metric: str) -> dict[str, pd.DataFrame]:
    """Return `metric` as (n_cases, n_models) for each size and for "all". Seeds are averaged."""
    scores = results.pivot_table(metric, ["rows", "name"], "model")
    return {str(size): table for size, table in scores.groupby("rows")} | {"all": scores}


def format_table(title: str, columns: dict[str, pd.Series], decimals: int = 3) -> str:
    """Return a Markdown heading and a table of `columns`."""
    table = pd.DataFrame(columns).map(
        lambda value: value if isinstance(value, str) else f"{value:.{decimals}f}"
    )
    return f"### {title}\n\n{table.to_markdown(disable_numparse=True)}"


def plot_learning_curves(results: pd.DataFrame) -> Figure:
    """Plot mean macro-F1 against training size, over the data sets that have every size."""
    figure = Figure((9, 3.4), layout="constrained")
    collections = sorted(set(results["kind"]), reverse=True)
    model_names = [name for name in CURVE_STYLES if name in set(results["model"])]
    lines = {}
    for position, collection in enumerate(collections, 1):
        axes = figure.add_subplot(1, len(collections), position)
        collection_results = results[results["kind"] == collection]
        scores = collection_results.pivot_table("f1", "name", ["model", "rows"]).dropna()
        means = scores.mean().unstack("model")
        for name in means.columns.intersection(model_names):
            label, style = CURVE_STYLES[name]
            line_width = 2.5 if name == "default" else 1
            (lines[name],) = axes.plot(means[name], style, label=label, linewidth=line_width)
        title = f"{len(scores)} sets of {collection}"
        axes.set(title=title, xscale="log", xlabel="training examples")
        axes.set_xticks(means.index, map(str, means.index))
        axes.minorticks_off()
    figure.axes[0].set_ylabel("mean macro-F1")
    handles = [lines[name] for name in model_names]
    figure.legend(handles=handles, loc="outside right center", frameon=False)
    return figure


def plot_critical_differences(ranks: pd.Series, pairs: pd.DataFrame, title: str) -> Figure:
    """Plot mean `ranks`, joining the models whose corrected p-value in `pairs` is over ALPHA."""
    triangle = pairs.pivot(index="first", columns="second", values="holm")
    triangle = triangle.reindex(index=ranks.index, columns=ranks.index)
    figure = Figure((7, 2.4), layout="constrained")
    axes = figure.subplots()
    critical_difference_diagram(
        ranks,
        triangle.fillna(triangle.T).fillna(1),
        ax=axes,
        alpha=ALPHA,
        label_fmt_left="{label} ({rank:.1f})",
        label_fmt_right="({rank:.1f}) {label}",
    )
    axes.set_title(f"{title}: mean rank by macro-F1")
    return figure
