"""Reading and running exported files."""

import subprocess
import sys
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text, self.open_text, self._folds = [], [], "", "", 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self._folds += tag == "details"

    def handle_endtag(self, tag):
        self._folds -= tag == "details"

    def handle_data(self, data):
        self.text += data
        self.open_text += "" if self._folds else data


def run_script(path):
    return subprocess.run(
        [sys.executable, path], cwd=path.parent, capture_output=True, text=True, timeout=120
    )
