import re

from tests.support import ROOT


def test_the_snippet_prints_what_its_comments_say(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "delivery.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)
