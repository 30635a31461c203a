"""A page, parsed."""

from html.parser import HTMLParser

import pytest

import fewlabel


class Page(HTMLParser):
    """The words of each part that has an id, and every tag and attribute."""

    def __init__(self, path):
        super().__init__()
        self.path, self.size = path, path.stat().st_size
        self.tags, self.attributes, self._words, self._part = set(), [], {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self._part = dict(attributes).get("id", self._part)
        self.handle_data(" " * (tag in ("td", "th", "div", "li", "small")))

    def handle_data(self, data):
        self._words.setdefault(self._part, []).append(data)

    def __getitem__(self, part):
        return " ".join("".join(self._words[part]).split())

    @property
    def parts(self):
        return [part for part in self._words if part]


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    def page_of(model, X, y, **more):
        path = tmp_path_factory.mktemp("page") / "report.html"
        fewlabel.report(model, X, y, path, **more)
        return Page(path)

    return page_of
