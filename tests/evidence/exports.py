"""Reading and running exported files."""

import subprocess
import sys
from html.parser import HTMLParser

from contextfields.identity.fingerprint import fingerprint
from rlm.evidence.verification.runner import Verifier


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


class SharedReplays:
    """Lets `verify` replay the same steps only once, for tests of exports that differ in what they show."""

    def __init__(self):
        self._finished = {}

    def use(self, monkeypatch):
        finished, replay = self._finished, Verifier.run

        async def run(verifier, containment):
            work = verifier._work
            inputs = [fingerprint(loaded).content for loaded in verifier._inputs]
            cells = [
                (cell.title, cell.rerun.strip(), cell.step.status, cell.functions) for cell in work.cells
            ]
            key = repr((cells, work.calls, work.answer_step, inputs, containment))
            if key not in finished:
                await replay(verifier, containment)
                finished[key] = vars(verifier)
            vars(verifier).update(finished[key])

        monkeypatch.setattr(Verifier, "run", run)
