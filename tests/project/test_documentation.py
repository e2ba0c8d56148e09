"""The manual's links and benchmark commands point to things that exist."""

import re

import pytest

from tests.helpers.paths import ROOT_DIRECTORY

PAGES = sorted(
    path
    for pattern in ("*.md", "docs/**/*.md", "spec/*.md")
    for path in ROOT_DIRECTORY.glob(pattern)
)


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def list_anchors(page):
    """Return the anchor that GitHub gives each heading of `page`."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page), flags=re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_valid_link(page, link):
    relative_path, _, anchor = link.partition("#")
    target = page.parent / relative_path if relative_path else page
    return target.exists() and (not anchor or anchor in list_anchors(target))


def test_relative_links_resolve():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_prose(page))
    ]
    assert links
    assert not [(page.name, link) for page, link in links if not is_valid_link(page, link)]


@pytest.mark.parametrize(
    "pattern", [r"python -m (benchmarks[\w.]+)", r"\b((?:aml_learn|tests)/[\w/]+)\.py\b"]
)
def test_named_modules_exist(pattern):
    names = {name for page in PAGES for name in re.findall(pattern, page.read_text("utf-8"))}
    paths = [ROOT_DIRECTORY / f"{name.replace('.', '/')}.py" for name in names]
    assert paths
    assert not [path for path in paths if not path.exists()]
