"""The weighted sum of a model's rules, which takes nearly all of a prediction's time."""
