"""Inspection of a fitted model: contributions, rules, explanations, intervals and proofs."""
