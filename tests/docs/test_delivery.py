import re

from tests import manual


def test_the_snippet_prints_what_its_comments_say(capsys):
    (code,) = manual.snippets("docs/delivery.md")
    manual.run([code])
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)
