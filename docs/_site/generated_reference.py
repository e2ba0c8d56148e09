"""A Sphinx extension that generates the API reference and the list of the command's options."""

import importlib
import inspect
import shutil
import typing
from annotationlib import Format, get_annotations
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer
from sphinx.application import Sphinx
from typer.cli import get_docs_for_click

from aml_learn.cli.main import app as command_app

PUBLIC_MODULES = [
    "aml_learn",
    "aml_learn.evaluation",
    "aml_learn.plots",
    "aml_ref",
    "aml_fast",
    "aml_spec",
    "aml_spec.machine",
    "aml_spec.strategies",
]
API_DIRECTORY = "docs/reference/api"


def setup(app: Sphinx) -> None:
    """Register the extension's handlers."""
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", append_generated_text)


def append_generated_text(app: Sphinx, page_name: str, source: list[str]) -> None:
    """Extend `source[0]`, the Markdown of `page_name`, if that page has a generated part."""
    if page_name == "docs/reference/api":
        entries = "\n".join(f"api/{module_name}" for module_name in PUBLIC_MODULES)
        source[0] += f"\n```{{toctree}}\n:maxdepth: 1\n\n{entries}\n```\n"
    elif page_name == "docs/reference/command-options":
        command = typer.main.get_command(command_app)
        text = get_docs_for_click(obj=command, ctx=typer.Context(command), name="aml")
        source[0] += text[text.index("\n## ") :]
    else:
        return
    app.env.note_reread()


def write_api_pages(app: Sphinx) -> None:
    """Write a page for each public module, each public name and each class that those return."""
    directory = Path(app.srcdir, API_DIRECTORY)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    documented: dict[int, str] = {}  # An object's path, by its id. aml_fast re-exports many.
    for module_name in PUBLIC_MODULES:
        module = importlib.import_module(module_name)
        public = {f"{module_name}.{name}": getattr(module, name) for name in module.__all__}
        # autodoc fails on an alias such as frozenset[int], so the module's docstring describes it.
        public = {path: value for path, value in public.items() if not typing.get_origin(value)}
        shared = [documented[id(value)] for value in public.values() if id(value) in documented]
        own = {path: value for path, value in public.items() if id(value) not in documented}
        documented |= {id(value): path for path, value in own.items()}
        returned = {
            f"{cls.__module__}.{cls.__name__}": cls
            for cls in find_returned_classes(own.values())
            if id(cls) not in documented and cls.__module__.startswith(module_name)
        }
        documented |= {id(value): path for path, value in returned.items()}

        for path, value in (own | returned).items():
            (directory / f"{path}.rst").write_text(format_object_page(path, value), "utf-8")
        returned_paths = sorted(returned, key=lambda path: path.rpartition(".")[2])
        page = (
            f"{format_heading(module_name, '=')}.. automodule:: {module_name}\n\n"
            + format_summary("Public names", list(own), has_pages=True)
            + format_summary("Returned classes", returned_paths, has_pages=True)
            + format_summary("Re-exported names", shared, has_pages=False)
        )
        (directory / f"{module_name}.rst").write_text(page, "utf-8")


def list_members(cls: type) -> list[str]:
    """Return the public methods and properties that this library defines for `cls`."""
    return sorted(
        {
            name
            for base in cls.__mro__
            if base.__module__.startswith("aml_")
            for name, member in vars(base).items()
            if inspect.isroutine(member) or isinstance(member, property)
            # scikit-learn generates the `set_*_request` methods.
            if not name.startswith("_") and not name.endswith("_request")
        }
    )


def find_returned_classes(values: Iterable[Any]) -> set[type]:
    """Return the library's classes that a caller can get from `values`, at any depth."""
    classes: set[type] = set()
    pending = list(values)
    while pending:
        for annotation in list_result_annotations(pending.pop()):
            new_classes = set(find_classes(annotation)) - classes
            classes |= new_classes
            pending += new_classes
    return classes


def list_result_annotations(value: Any) -> list[Any]:
    """Return a function's return annotation, or those of a class's public members and fields."""
    if inspect.isfunction(value):
        return [get_annotations(value, format=Format.FORWARDREF).get("return")]
    if not inspect.isclass(value):
        return []
    fields = get_annotations(value, format=Format.FORWARDREF)
    annotations = [annotation for name, annotation in fields.items() if not name.startswith("_")]
    for name in list_members(value):
        member = getattr(value, name)
        annotations += list_result_annotations(getattr(member, "fget", member))
    return annotations


def find_classes(annotation: Any) -> Iterator[type]:
    """Yield the library's classes in `annotation`, such as Rule in `list[Rule]`.

    A class whose docstring has no Attributes section is internal, and is skipped.
    """
    is_own_class = inspect.isclass(annotation) and annotation.__module__.startswith("aml_")
    if is_own_class and "\nAttributes\n---" in (annotation.__doc__ or ""):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from find_classes(argument)


def format_heading(title: str, underline: str) -> str:
    """Return a reStructuredText heading."""
    return f"{title}\n{underline * len(title)}\n\n"


def format_summary(title: str, paths: list[str], *, has_pages: bool) -> str:
    """Return a table of the objects at `paths`, and with `has_pages` add them to the navigation."""
    if not paths:
        return ""
    options = "   :signatures: none\n" + ("   :toctree:\n" if has_pages else "")
    entries = "".join(f"   ~{path}\n" for path in paths)
    directives = f".. currentmodule:: None\n\n.. autosummary::\n{options}\n{entries}\n"
    return format_heading(title, "-") + directives


def format_object_page(path: str, value: Any) -> str:
    """Return the page of the class, function or constant `value`, which is imported as `path`."""
    module_name, _, name = path.rpartition(".")
    page = f"{format_heading(name, '=')}.. currentmodule:: {module_name}\n\n"
    if not inspect.isclass(value):
        return page + f".. auto{'function' if inspect.isroutine(value) else 'data'}:: {name}\n"
    page += f".. autoclass:: {name}\n"
    for member_name in list_members(value):
        if member_name.endswith("_"):  # A fitted attribute, which the class's docstring lists.
            continue
        is_method = callable(getattr(value, member_name))
        page += f"\n   .. auto{'method' if is_method else 'property'}:: {member_name}\n"
    return page
