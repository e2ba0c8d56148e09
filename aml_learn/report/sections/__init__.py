"""The wording, tables and charts of a report, with a module for each section."""

from datetime import UTC, datetime

from aml_learn.inspection.formatting import format_count
from aml_learn.report.analysis import Analysis
from aml_learn.report.charts import use_chart_style
from aml_learn.report.document import Document, Section
from aml_learn.report.sections.data import build_data_section
from aml_learn.report.sections.label_errors import build_label_error_section
from aml_learn.report.sections.model import build_effect_section, build_model_section
from aml_learn.report.sections.performance import build_performance_section
from aml_learn.report.sections.probabilities import build_probability_section
from aml_learn.report.sections.reproduction import build_reproduction_section
from aml_learn.report.sections.residuals import build_residual_section
from aml_learn.report.sections.subgroups import build_subgroup_section
from aml_learn.report.sections.summary import build_summary_section


def build_document(analysis: Analysis) -> Document:
    """Return the report of `analysis`."""
    dataset = analysis.dataset
    builders = [
        build_summary_section,
        build_data_section,
        build_performance_section,
        build_residual_section if dataset.is_regression else build_probability_section,
        build_subgroup_section,
        build_effect_section,
        build_model_section,
        build_label_error_section,
        build_reproduction_section,
    ]
    with use_chart_style():
        sections: list[Section] = [build_section(analysis) for build_section in builders]
    details = [
        "Regression" if dataset.is_regression else "Classification",
        format_count(len(dataset), "row"),
        analysis.provenance.file_name,
        f"created {datetime.now(UTC):%Y-%m-%d}",
    ]
    title = f"Model report: {dataset.target_name}" if dataset.target_name else "Model report"
    return Document(title, " · ".join(filter(None, details)), sections)
