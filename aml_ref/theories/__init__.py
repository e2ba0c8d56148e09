"""Theories and their models as callers use them: named, validated and saved.

- `signature`: the constants, their names and their chains;
- `theory`: duples over a signature;
- `atomization`: a model, its operations, and the misses of a duple in it;
- `matching` and `merging`: the constants of two models by name, and the union of their atoms;
- `vocabulary` and `levels`: two notations for terms;
- `theory_file`, `model_file` and `json_format`: the file formats.

The method needs only a signature's `principal_atoms`, `order` and `compute_down_set`.

>>> from aml_ref import Signature
>>> signature = Signature(3, chains=[[1, 0]])
>>> signature.order, [sorted(atom) for atom in signature.principal_atoms]
((1, 0, 2), [[0, 1], [0], [2]])
>>> signature.compute_down_set({2})
frozenset({2})
"""
