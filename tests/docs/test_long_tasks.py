import re

import pytest

from tests.support import ROOT

PAGE = (ROOT / "docs" / "long-tasks.md").read_text()
SNIPPETS = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize(("code", "output"), SNIPPETS, ids=["stale check", "accept"])
def test_each_snippet_prints_what_the_page_says(code, output, capsys):
    exec(code, {})
    assert capsys.readouterr().out == output
