import pytest

from rlm.models.replies import as_replayed, parse, step_is_whole
from rlm.testing import step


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
        ("total = sum(n)\nfinal(total)", "total = sum(n)\nfinal(total)"),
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


@pytest.mark.parametrize(
    "reply",
    [
        "Sum it.\n```python\nfinal(df.amount.sum())\n```",
        "```\n| a table |\n```\n```py\nx = 1\n```",
        "```python\ns = '```'\n```",
        '```python\ns = """\n```\ninner\n```\n"""\n```',
        '```python\nx = 1\ns = f"""{x}\n```\n"""\n```',
        "````python\n```\n````",
        "```python\nprint((1\n```",
        "```python\nprint('unclosed)\n```",
        '```python\nif x:\n        a\n    s = """\n```\n"""\n```',
        '```python\n# a stray """ in a comment\n```',
        "<thinking>\n```python\ndraft\n```\n</thinking>\n```python\nx = 1\n```",
        *(f"```{label}\nx = 1\n```" for label in ("ipython", "repl", "py3")),
        "~~~python\nx = 1\n~~~",
        "Like so: ```python\nx = 1\n```",
        "```python\nx = 1```\n",
        "  ```Python\r\n  x = 1\r\n  ```",
        "<think>\n```python\ndraft\n```\n</think>\n```python\nx = 1\n```",
    ],
)
def test_a_block_closes_at_its_last_character_and_no_sooner(reply):
    assert [end for end in range(len(reply) + 1) if step_is_whole(reply[:end])] == [len(reply)]
    assert parse(reply).problem is None


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Sum it:\n```\nfinal(df.amount.sum())\n```\nDone.", "final(df.amount.sum())"),
        ("Add them:\n```\ntotal = sum(n)\nfinal(total)\n```", "total = sum(n)\nfinal(total)"),
        ("So:\n```\nfinal(total)\n```", "final(total)"),
        ("So:\n```\nnet = gross - tax\n```", "net = gross - tax"),
        ("Look:\n```\nprint(n)\n```\nIt gives:\n```\n[20, 22]\n```", "print(n)"),
        ("The result:\n```\nTotal: 42\n```", ""),
        ("The result:\n```\ntotal = 42\n```", ""),
        ("Add them:\n```\ntotal = sum(n)", ""),
        ("```\nfinal(5)\n```", ""),
        ("```\nx = df.a.sum()\n```\n```\ny = df.b.sum()\n```", ""),
        ("```\nx = df.a.sum()\n```\n```python\ny = 1\n```", "y = 1"),
        ("```text\nfinal(df.amount.sum())\n```", ""),
    ],
)
def test_a_lone_unlabelled_block_runs_if_it_computes(reply, code):
    assert parse(reply).code == code


def test_a_draft_in_reasoning_that_the_chat_template_opened_does_not_run():
    reply = f"Perhaps\n{step('final(999)')}\nNo, compute it.\n</think>\n\n{step('final(total)')}"
    assert parse(reply).code == "final(total)"
    assert parse(step("print('</think>')")).code == "print('</think>')"


def test_a_fence_in_a_comment_does_not_end_the_step():
    assert parse("```python\nx = 1  # ```\nx = 2\n```").code.endswith("x = 2")
