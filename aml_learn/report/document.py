"""The blocks of a report, and their rendering as HTML. Every string in a block is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import jinja2
from markupsafe import Markup

from aml_learn.constraints.grammar import escape_text
from aml_learn.evaluation.formatting import format_interval, format_value
from aml_learn.evaluation.jackknife import Estimate


class Cell(NamedTuple):
    """A value in a table, with a second line in smaller type."""

    text: str
    detail: str = ""
    is_emphasized: bool = False


type Row = list[Cell | str]


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True)
class Heading:
    """The title of a part of a section."""

    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class Items:
    """A bulleted list, which is framed if it `is_warning`."""

    kind: ClassVar[str] = "items"
    texts: Sequence[str]
    is_warning: bool = False


@dataclass(frozen=True)
class Code:
    """Lines in a fixed-width font."""

    kind: ClassVar[str] = "code"
    lines: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Named values, one to a line."""

    kind: ClassVar[str] = "facts"
    values: dict[str, str]


@dataclass(frozen=True)
class Tiles:
    """Named values, side by side in large type."""

    kind: ClassVar[str] = "tiles"
    cells: dict[str, Cell]


@dataclass(frozen=True, kw_only=True)
class Table:
    """A numbered table. The columns at `text_columns` are aligned left, and the others right."""

    kind: ClassVar[str] = "table"
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    text_columns: Sequence[int] = (0,)
    note: str = ""
    is_narrow: bool = False
    """Whether the table need not fill the width of the page."""


class Chart(NamedTuple):
    """An SVG image, and the text that stands for it."""

    description: str
    data_uri: str


@dataclass(frozen=True)
class Figure:
    """A numbered figure of charts, two to a line."""

    kind: ClassVar[str] = "figure"
    charts: Sequence[Chart]
    caption: str


type Block = Paragraph | Heading | Items | Code | Facts | Tiles | Table | Figure


class Section(NamedTuple):
    """A numbered section."""

    title: str
    blocks: Sequence[Block]


class Document(NamedTuple):
    """A whole report."""

    title: str
    subtitle: str
    sections: Sequence[Section]


def format_estimate(estimate: Estimate, number_format: str) -> Cell:
    """Return a cell with the value of `estimate` above its interval."""
    return Cell(
        format_value(estimate.value, number_format), format_interval(estimate, number_format)
    )


def render_document(document: Document) -> str:
    """Return `document` as one HTML page, which refers to no other file."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aml_learn.report"),
        autoescape=True,
        finalize=_escape_unprintable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(document=document)


def _escape_unprintable(value: object) -> object:
    """Return text with escapes for control characters, such as those that reverse a line."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return escape_text(value) if is_text and value != "" else value
