import pytest

from rlm.replies import as_replayed, parse


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Here:\n```python\nx = 1\n```\nDone.", "x = 1"),
        ("Here: ```python\nx = 1\n```", "x = 1"),
        ("```Python \r\nx = 1\r\ny = 2\r\n```\r\n", "x = 1\ny = 2"),
        ("```py\nfinal(x)```", "final(x)"),
        ("<python>\nx = 1\n</python>", "x = 1"),
        ("<python code block>\nx = 1\n</python code block>", "x = 1"),
        ("n = t['a'].count()\nfinal(n)", "n = t['a'].count()\nfinal(n)"),
        ("~~~python\nx = 1\n~~~", "x = 1"),
        ("1. First:\n   ```python\n   if a:\n       b()\n   ```", "if a:\n    b()"),
        ("<think>```python\nwrong()\n```</think>```python\nright()\n```", "right()"),
        ("```\n| a |\n```\n```python\ns = '''\n```\n'''\nprint(s)\n```", "s = '''\n```\n'''\nprint(s)"),
        ("```python\nprint('```')\n```", "print('```')"),
        ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
        ("```sql\nSELECT 1\n```\n```python\nx = (\n```", "x = ("),
    ],
)
def test_the_first_python_block_is_the_step(reply, code):
    assert (parse(reply).code, parse(reply).problem) == (code, None)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("Use t['a'].count() for that.", "no ```python block"),
        ("final(5)", "no ```python block"),
        ("```python\n```", "no ```python block"),
        ("```text\n```python\n", "no ```python block"),
        ("<think>```python\nx\n```", "no ```python block"),
        ("```python\nx = 1", "not closed"),
    ],
)
def test_anything_else_runs_nothing(reply, problem):
    assert parse(reply).code == "" and problem in parse(reply).problem


def test_further_blocks_are_counted_and_not_replayed():
    reply = "Plan.\n```python\na\n```\nOutput: 9\n```python\nb\n```"
    assert parse(reply).more_blocks == 1
    assert as_replayed(reply) == "Plan.\n```python\na\n```"
