"""`aml prove`: decide whether a model satisfies a rule on every possible row."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from aml_learn.cli import output
from aml_learn.cli.options import DecisionOptions, JsonOption, ModelArgument, expand_option_groups
from aml_learn.exceptions import UndecidedError

if TYPE_CHECKING:
    from aml_learn.inspection.prover import Verdict

EXIT_DISPROVED = 1
EXIT_UNDECIDED = 3
RULE_HELP = (
    'Such as "if age < 18 then not approved", or "if age < 18 then probability of approved <= 0.1".'
)


@expand_option_groups
def run_prove(
    model_path: ModelArgument,
    rule: Annotated[str, Argument(metavar="RULE", help=RULE_HELP)],
    *,
    as_json: JsonOption = False,
    decision_options: DecisionOptions,
) -> None:
    """Prove that a model satisfies a rule on every row, or show a counterexample.

    The exit status is 1 if the rule is false, and 3 if it cannot be decided.
    """
    from aml_learn.cli.inputs.decision import apply_decision_options
    from aml_learn.inspection.prover import prove_rule
    from aml_learn.serialization import load_model

    model = apply_decision_options(load_model(model_path), decision_options)
    try:
        verdict = prove_rule(model, rule)
    except ModuleNotFoundError as error:  # Its message names the extra to install.
        raise ValueError(str(error)) from None
    except UndecidedError as error:
        if as_json:
            output.print_json({"rule": rule, "proved": None, "reason": str(error)})
        else:
            output.print_lines(str(error))
        raise Exit(EXIT_UNDECIDED) from None
    if as_json:
        output.print_json(_verdict_to_json(verdict))
    else:
        output.print_text(str(verdict))
    if not verdict:
        raise Exit(EXIT_DISPROVED)


def _verdict_to_json(verdict: Verdict) -> dict[str, Any]:
    """Return the JSON object for `verdict`, with its counterexample if it has one."""
    document = {"rule": verdict.rule, "proved": bool(verdict), "reason": verdict.reason}
    if verdict.counterexample is None:
        return document
    row = {name: output.to_json_value(value) for name, value in verdict.counterexample.items()}
    return document | {"counterexample": row, "prediction": verdict.prediction}
