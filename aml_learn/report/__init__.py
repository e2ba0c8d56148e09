"""The HTML report: `analysis` fits and measures, `sections` word it, and `document` renders it."""

from aml_learn.report.creation import create_report

__all__ = ["create_report"]
