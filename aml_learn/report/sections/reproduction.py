"""The section with all that is needed to create the report again."""

import hashlib
import platform
import shlex
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from aml_learn.report.analysis import Analysis
from aml_learn.report.document import Block, Code, Facts, Paragraph, Section
from aml_learn.training.duplicates import compute_row_hashes

DISTRIBUTIONS = ("algebraic-ml", "numpy", "scipy", "scikit-learn", "polars", "matplotlib")
MAX_COMMAND_WIDTH = 90
RUNTIME_PARAMETERS = ("n_jobs", "verbose")
"""The model does not depend on these."""


def build_reproduction_section(analysis: Analysis) -> Section:
    """Return the command or the call, the parameters, the versions and the data's checksums."""
    provenance, validation = analysis.provenance, analysis.validation
    parameters = analysis.estimator.get_params()
    arguments = ", ".join(
        f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"
        for name, value in parameters.items()
        if name not in RUNTIME_PARAMETERS
    )
    lines = [f"estimator = {type(analysis.estimator).__name__}({arguments})"]
    blocks: list[Block] = []
    if provenance.command is None:
        lines.append(_format_call(analysis))
    else:
        blocks += Code(_wrap_command(provenance.command)), Paragraph("It trains this estimator:")
    facts = {
        "Seed": f"{validation.seed}, for the model, the folds and the baselines",
        "Versions": ", ".join(f"{name} {version(name)}" for name in DISTRIBUTIONS),
        "Platform": f"Python {platform.python_version()}, {platform.system()} {platform.machine()}",
        "Checksum of the rows": _compute_checksum(analysis),
    }
    facts |= {f"SHA-256 of {name}": digest for name, digest in provenance.file_digests.items()}
    return Section("Reproducing the report", [*blocks, Code(lines), Facts(facts)])


def _format_call(analysis: Analysis) -> str:
    """Return the call of `create_report`, with a variable for each argument that holds data."""
    dataset = analysis.dataset
    optional = {
        "groups": dataset.groups,
        "subgroups": analysis.subgroups or None,
        "sample_weight": dataset.sample_weight,
        "times": dataset.time_ranks,
    }
    keywords = "".join(f", {name}={name}" for name, value in optional.items() if value is not None)
    fold_count = analysis.validation.fold_count
    return f"create_report(estimator, X, y, path{keywords}, n_splits={fold_count})"


def _wrap_command(arguments: Sequence[str]) -> list[str]:
    """Return a command as continued lines of a shell, so that a print breaks no argument."""
    lines = [arguments[0]]
    for argument in map(shlex.quote, arguments[1:]):
        if len(lines[-1]) + len(argument) < MAX_COMMAND_WIDTH:
            lines[-1] += f" {argument}"
        else:
            lines[-1] += " \\"
            lines.append(f"    {argument}")
    return lines


def _compute_checksum(analysis: Analysis) -> str:
    """Return a SHA-256 of the rows as the model read them, with their targets and their roles."""
    validation, dataset = analysis.validation, analysis.validation.dataset
    row_hashes = compute_row_hashes(analysis.model.schema.require_table().transform(dataset.X))
    digest = hashlib.sha256(row_hashes.tobytes())
    for values in validation.y, dataset.sample_weight, dataset.groups, dataset.time_ranks:
        if values is not None:
            digest.update(values.astype(np.float64).tobytes())
    return digest.hexdigest()
