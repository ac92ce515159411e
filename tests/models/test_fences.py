import pytest

from rlm.models.fences import first_block_closed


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
        "  ```Python\r\n  x = 1\r\n  ```",
        "<think>\n```python\ndraft\n```\n</think>\n```python\nx = 1\n```",
    ],
)
def test_a_block_closes_at_its_last_character_and_no_sooner(reply):
    assert [end for end in range(len(reply) + 1) if first_block_closed(reply[:end])] == [len(reply)]
