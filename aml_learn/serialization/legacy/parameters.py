"""What formats 1 and 2 record only among the estimator's parameters."""


def has_class_weight(header: object) -> bool:
    """Return whether the parameters in a `header`, which may be invalid, set `class_weight`."""
    match header:
        case {"parameters": {"class_weight": class_weight}}:
            return class_weight is not None
    return False
