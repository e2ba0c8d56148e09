"""Sphinx's settings. The source directory is the repository's root, so links work as on disk."""

import sys
import tomllib
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parent
sys.path.insert(0, str(DOCS_DIRECTORY / "_site"))

project = "Algebraic ML"
pyproject = tomllib.loads((DOCS_DIRECTORY.parent / "pyproject.toml").read_text(encoding="utf-8"))
release = pyproject["project"]["version"]

extensions = [
    "generated_reference",
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "spec/*.md"]
exclude_patterns = [".*", "build"]
myst_heading_anchors = 4
smartquotes = False  # They would turn the "--" of a flag into a dash.

# In a docstring, `name` is code, and a link if it is a documented name.
default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types, with their shapes.
autodoc_preserve_defaults = True
autosummary_generate = False
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"{project} {release}"
html_extra_path = ["_site/root"]
html_copy_source = False
html_show_copyright = False
