"""`aml export`: write a model of a table as an ONNX file."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from aml_learn.cli import output
from aml_learn.cli.options import DecisionOptions, ModelArgument, expand_option_groups

ONNX_SUFFIX = ".onnx"


@expand_option_groups
def run_export(
    model_path: ModelArgument,
    *,
    output_path: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The .onnx file to write.")
    ],
    decision_options: DecisionOptions,
) -> None:
    """Write a model of a table as an ONNX file, and list its inputs."""
    # The suffix keeps a mistyped path from replacing a model or a data file.
    if output_path.suffix.lower() != ONNX_SUFFIX:
        raise BadParameter(f"--output must end in {ONNX_SUFFIX}, not {str(output_path)!r}")
    if output_path.exists() and output_path.samefile(model_path):
        raise BadParameter(f"--output must not be the model's own file, {str(model_path)!r}")

    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.export.onnx import build_onnx_model
    from aml_learn.serialization import load_model
    from aml_learn.serialization.archive import replace_atomically

    model = apply_decision_options(load_model(model_path), decision_options)
    try:
        onnx_model = build_onnx_model(model)
    except ModuleNotFoundError as error:  # Its message names the package to install.
        raise ValueError(str(error)) from None
    with replace_atomically(output_path) as file:
        file.write(onnx_model.SerializeToString())
    inputs = [f"  {value.name}: {value.doc_string}" for value in onnx_model.graph.input]
    output_names = ", ".join(value.name for value in onnx_model.graph.output)
    output.print_lines(
        f"Wrote {output_path}. Its inputs are:", *inputs, f"Its outputs are: {output_names}"
    )
