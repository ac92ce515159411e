import re
import shlex

import pytest

from rlm.cli import build_parser, main


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_the_help_of_run_opens_with_an_example_and_a_dozen_flags(capsys):
    opening = help_of(capsys, "run").partition("\nrunning:")[0]
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", opening, re.MULTILINE)
    assert opening.index("example:") < opening.index("common options:")
    assert len(set(flags) - {"--help"}) == 12 and "--model" in flags


@pytest.mark.parametrize("command", [[], ["run"], ["ask"], ["resume"], ["rerun"]])
def test_each_example_in_the_help_is_a_valid_command(command, capsys):
    examples = re.findall(r"^  rlm (.*)", help_of(capsys, *command), re.MULTILINE)
    assert examples
    for example in examples:
        assert build_parser().parse_args(shlex.split(example, comments=True)).handler


@pytest.mark.parametrize(
    ("words", "cause"), [([], "Give a question"), (["Why?", "--take-over"], "takes no question")]
)
def test_ask_needs_either_a_question_or_take_over(words, cause, capsys):
    assert main(["ask", "3f9a", *words]) == 2
    assert cause in capsys.readouterr().err
