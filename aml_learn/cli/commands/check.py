"""`aml check`: test whether a theory is consistent, or whether a duple follows from it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from aml_learn.cli import output
from aml_learn.cli.options import JsonOption

if TYPE_CHECKING:
    from aml_ref import Explanation, Signature, Theory


def _make_term_option(flag: str, help_text: str) -> Any:
    """Return a repeatable Typer option that lists the constants of one term."""
    return Option(flag, metavar="CONSTANT", help=f"{help_text} Repeatable.", show_default=False)


def run_check(
    theory_path: Annotated[Path, Argument(metavar="THEORY", help="A theory as JSON.")],
    left: Annotated[
        list[str] | None, _make_term_option("--left", "Ask whether L ≤ R follows: a constant of L.")
    ] = None,
    right: Annotated[list[str] | None, _make_term_option("--right", "A constant of R.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Explain each conflict in a theory, or why L ≤ R follows from it or does not.

    The exit status is 1 if the theory is inconsistent, or if L ≤ R does not follow.
    """
    import aml_fast

    if bool(left) != bool(right):
        raise ValueError("a query needs both --left and --right")
    theory = aml_fast.Theory.load(theory_path)
    if left and right:
        passed = _check_duple(theory, left, right, as_json)
    else:
        passed = _check_consistency(theory, as_json)
    if not passed:
        raise Exit(1)


def _check_duple(theory: Theory, left: list[str], right: list[str], as_json: bool) -> bool:
    """Print why `left` ≤ `right` follows from `theory` or does not, and return whether it does."""
    explanation = theory.explain(
        _parse_constants(theory.signature, left), _parse_constants(theory.signature, right)
    )
    if as_json:
        output.print_json(_explanation_to_json(explanation))
    else:
        output.print_text(str(explanation))
    return explanation.follows


def _check_consistency(theory: Theory, as_json: bool) -> bool:
    """Print each negative duple that cannot hold, and return whether all the hard ones can."""
    from aml_ref.explanation import Explainer

    hard_conflicts = theory.conflicts()
    soft_conflicts = []
    if theory.soft:
        soft_conflicts = theory.extended(negative=theory.soft).conflicts()[len(hard_conflicts) :]
    is_consistent = not hard_conflicts
    explainer = Explainer(theory.signature, theory.positive)
    hard_explanations = map(explainer.explain, hard_conflicts)
    soft_explanations = map(explainer.explain, soft_conflicts)
    if as_json:
        output.print_json(
            {
                "consistent": is_consistent,
                "conflicts": list(map(_explanation_to_json, hard_explanations)),
                "left_out": list(map(_explanation_to_json, soft_explanations)),
            }
        )
        return is_consistent
    output.print_lines(
        f"{'consistent' if is_consistent else 'inconsistent'}: "
        f"{len(hard_conflicts):,} of {len(theory.negative):,} negative duples cannot hold"
    )
    for explanation in hard_explanations:
        _print_conflict(explanation, "cannot hold")
    for explanation in soft_explanations:
        _print_conflict(explanation, "is soft, and will be skipped")
    return is_consistent


def _print_conflict(explanation: Explanation, consequence: str) -> None:
    """Print a negative duple with its `consequence`, then the proof that contradicts it."""
    proof_lines = (f"  {line}" for line in explanation.format_proof())
    output.print_lines(f"{explanation.format_claim('≰')} {consequence}:", *proof_lines)


def _parse_constants(signature: Signature, texts: list[str]) -> list[int | str]:
    """Return `texts` as constants. Digits are an index only if the signature has no names."""
    return [int(text) if signature.names is None and text.isdecimal() else text for text in texts]


def _explanation_to_json(explanation: Explanation) -> dict[str, Any]:
    """Return the JSON object for a duple's derivation or counterexample."""
    names = explanation.signature.names

    def list_constants(constants: frozenset[int]) -> list[int | str]:
        return [index if names is None else names[index] for index in sorted(constants)]

    counterexample = explanation.counter_example
    return {
        "left": list_constants(explanation.duple.left),
        "right": list_constants(explanation.duple.right),
        "follows": explanation.follows,
        "steps": [
            {
                "left": list_constants(left),
                "right": list_constants(right),
                "gives": list_constants(derived_constants),
                "chain": is_chain_step,
            }
            for (left, right), derived_constants, is_chain_step in explanation.steps
        ],
        "counter_example": None if counterexample is None else list_constants(counterexample),
    }
