"""Read the text, the tables and the charts of an HTML report."""

import base64
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree


class ReportPage(HTMLParser):
    """`tables` maps each caption to its rows of cell texts. `chart_texts` has a list per chart."""

    def __init__(self, path):
        super().__init__()
        self.path, self.tags, self.urls, self.tables, self.chart_texts = (
            Path(path),
            set(),
            [],
            {},
            [],
        )
        self._parts, self._start, self._rows = [], 0, []
        self.feed(self.path.read_text(encoding="utf-8"))
        self.text = self._join_parts(0)

    def get_rows(self, caption_part):
        """Return the body of the one table with this caption, by the first cell of each row."""
        (rows,) = (rows for caption, rows in self.tables.items() if caption_part in caption)
        header, *body = rows
        return {row[0]: dict(zip(header, row, strict=True)) for row in body}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.urls += (value for name, value in attributes if name in ("src", "href"))
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(self.urls[-1].partition(",")[2]))
            self.chart_texts.append([node.text for node in svg.iterfind(".//{*}text")])
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("caption", "th", "td"):
            self._start = len(self._parts)

    def handle_endtag(self, tag):
        if tag == "caption":
            self._rows = self.tables[self._join_parts(self._start)] = []
        elif tag in ("th", "td"):
            self._rows[-1].append(self._join_parts(self._start))

    def handle_data(self, data):
        self._parts.append(data)

    def _join_parts(self, start):
        return " ".join(" ".join(self._parts[start:]).split())
