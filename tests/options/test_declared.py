"""Everything that knows of options reads their one declaration."""

import inspect

import pytest

from rlm import Agent, InputError, Limits
from rlm.cli import agent_flags, build_parser
from rlm.options.declared import OPTIONS
from rlm.options.stored import to_stored
from tests.support import scripted


def test_each_option_is_in_the_signature_and_the_help():
    assert OPTIONS.keys() <= inspect.signature(Agent).parameters.keys()
    assert all(f"{name}: {option.about}" in Agent.__doc__ for name, option in OPTIONS.items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "loud"}, "'guide' or 'observe' or 'off'"),
        ({"distill": 1}, "must be bool"),
        ({"keep_alive": -1}, "cannot be -1"),
        ({"redact": "x"}, "must be a function"),
        ({"limits": 3}, "must be Limits"),
        ({"given": ()}, "no option 'given'"),
    ],
)
def test_a_value_is_checked_against_its_declared_type(options, message):
    with pytest.raises(InputError, match=message):
        Agent(**options)


def test_flags_children_and_the_store_follow_the_declaration():
    flags = ["run", "Go.", "--no-persist", "--no-review", "--protocol", "off", "--distill"]
    settings = agent_flags.settings_for_new_session(build_parser().parse_args(flags))
    names = ("persist", "review", "protocol", "distill")
    assert [to_stored(settings)[name] for name in names] == [False, False, "off", True]
    assert [getattr(settings.for_child(), name) for name in names] == [True, None, "off", False]


@pytest.mark.slow
def test_an_option_that_is_passed_wins_on_resuming_even_at_its_default():
    first = Agent(scripted("a = 1", "b = 2"), limits=Limits(steps=2), instructions="Be brief.").run("Go.")
    assert Agent(scripted()).resume(first.session_id).status == "halted"
    assert Agent(scripted("final(a + b)"), limits=Limits(steps=30)).resume(first.session_id).output == 3
    with Agent(model := scripted("final(a)")).session(resume=first.session_id, instructions="") as session:
        assert session.run("Again.").output == 1
    assert "Be brief." not in model.calls[0][0].content


@pytest.mark.slow
@pytest.mark.parametrize(
    ("started_with", "status"), [({}, "completed"), ({"approve_steps": False}, "waiting")]
)
def test_approvals_can_be_lifted_on_resuming_but_not_by_the_agent_that_was_overruled(started_with, status):
    model = scripted("a = 1", "final(a)")
    waiting = Agent(model, **started_with).run("Go.", approve_steps=True)
    assert Agent(model, approve_steps=False).resume(waiting.session_id, approve=True).status == status


def test_a_session_warns_when_one_question_switches_the_gate_off():
    agent = Agent(scripted(*["final(len('a'))"] * 2), accept=lambda answer: False, limits=Limits(steps=1))
    with agent.session(accept=None) as session:
        assert session.run("Go.").status == "halted"
        result = session.run("Go.", accept=None)
    assert result.status == "completed" and "accept=None switched" in result.warnings[0]
