"""Z3 proofs, for any number of constants, atoms, duples and indicators, and for any random draws.

`theorems` states them, about the `programs` of the steps. `induction` turns them into proof
obligations, and `symbols` interprets the operations of `logic` as formulas.

>>> from aml_spec.proofs.theorems import order_laws
>>> all(obligation.is_proved() for obligation in order_laws())
True
"""
