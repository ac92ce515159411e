"""What the model is told of a concern, and what becomes of the answer."""

import pytest

from rlm import Agent, ContextField, Limits
from rlm.evidence import rerun, verify
from tests.payments import concerns, unchecked
from tests.support import prompt_text, scripted

WRONG = "final(round(pay.merge(sites).gross.sum(), 2))"
RIGHT = "final(round(pay[pay.payee.isin(sites.payee)].gross.sum(), 2))"
WARNING = (
    "The merge in step {} turned 5 rows of `pay` into 7, because 1 key is twice in `sites` («A»); "
    "the sum of `gross` rose by 301.30."
)


def test_a_fixed_answer_has_no_warning(bench):
    result = bench.run(WRONG, RIGHT)
    assert WARNING.format(result.steps[1].number) in prompt_text(bench.model.calls[-1])
    assert (result.status, result.output, result.warnings) == ("completed", 1053.0, [])


@pytest.mark.slow
def test_an_answer_goes_back_once_and_then_is_uncertain(inputs):
    files = {name: inputs[name] for name in ("pay", "sites")}
    result = Agent(scripted(WRONG, WRONG, RIGHT)).run("Total?", inputs=files)
    assert (result.status, result.output, result.warnings) == ("uncertain", 1354.3, [WARNING.format(2)])
    assert result.reason == WARNING.format(2)
    assert result.to_dict()["row_flow"][0] == {
        "step": 2, "operation": "merge", "rows_in": 6, "rows_out": 7, "concern": concerns(result)[0],
        "checked": True,
    }  # fmt: skip
    assert f"may be wrong. {WARNING.format(2)}" in str(verify(result.session_id))


@pytest.mark.parametrize(("codes", "steps"), [([WRONG], 9), ([WRONG, RIGHT], 1), ([WRONG, "1", "2", "3"], 3)])
def test_the_answer_stands_if_no_other_can_come(inputs, codes, steps):
    result = Agent(scripted(*codes), limits=Limits(steps=steps)).run("Total?", inputs=inputs)
    assert (result.status, result.output, result.reason) == ("uncertain", 1354.3, WARNING.format(1))
    assert WARNING.format(1) in result.warnings


INTENDED = "final(round(pay.merge(sites).gross.sum(), 2), intended='Each site bears the whole cost.')"


@pytest.mark.parametrize("first", [WRONG, INTENDED, "print(pay.merge(sites).gross.sum())"])
def test_the_model_can_stand_by_a_concern_once_it_was_shown(inputs, first):
    result = Agent(scripted(first, INTENDED)).run("Total?", inputs=inputs)
    assert (result.status, result.output, result.usage.calls) == ("completed", 1354.3, 2)
    assert result.warnings == [
        WARNING.format(2),
        "The model claims that this is intended: Each site bears the whole cost.",
    ]


def test_it_cannot_stand_by_another_concern_than_it_was_shown(bench):
    other = "final(pay.dropna().gross.sum(), intended='So I want it.')"
    result = bench.run(WRONG, other)
    assert (result.status, "dropped 1 row" in result.reason) == ("uncertain", True)


@pytest.mark.slow
@pytest.mark.parametrize(("second", "status"), [(INTENDED, "completed"), (WRONG, "uncertain")])
def test_a_rerun_and_a_verification_keep_what_the_answer_stood_by(inputs, second, status):
    files = {name: inputs[name] for name in ("pay", "sites")}
    first = Agent(scripted(WRONG, second)).run("Total?", inputs=files)
    assert (rerun(first.session_id).status, bool(verify(first.session_id))) == (status, True)


def test_a_doubt_of_the_models_own_outlasts_the_sending_back(bench):
    result = bench.run("final(len(pay.merge(sites)), uncertain='A guess.')")
    assert (result.status, result.reason.startswith("A guess. The merge")) == ("uncertain", True)


def test_a_clear_concern_is_told_once_with_its_step_and_a_join_alone_is_none(inputs):
    model = scripted("m = pay.merge(sites)", "print(m.gross.sum())", "x = 1", RIGHT)
    result = Agent(model).run("Total?", inputs=inputs)
    assert [prompt_text(call).count("rose by 301.30") for call in model.calls] == [0, 0, 1, 1]
    assert not result.warnings


def test_a_file_that_is_saved_again_leaves_no_warning(bench):
    save = "save(pay.groupby('team'{}).gross.sum().reset_index(), 'teams.csv')\nfinal(len(pay))"
    result = bench.run(save.format(""), save.format(", dropna=False"))
    assert not result.warnings
    told = f"In teams.csv: the groupby in step {result.steps[1].number} left out 1 row"
    assert told in prompt_text(bench.model.calls[-1])


def test_hidden_values_stay_out_of_the_prompt(inputs):
    model = scripted("final(len(pay[pay.status == 'paid']))", "final(1)")
    hidden = {"pay": ContextField(samples=False)}
    Agent(model, context_fields=hidden).run("How many?", inputs={"pay": inputs["pay"]})
    assert "missed 1 row written as «hidden»" in prompt_text(model.calls[1])


@pytest.mark.parametrize(
    "last", ["final(m.gross.sum())", pytest.param("final(total)", marks=pytest.mark.slow)]
)
def test_what_was_known_survives_a_restore(inputs, last):
    first = "m = pay.merge(sites)\ntotal = m.gross.sum()"
    model = scripted(first, "import os; os._exit(1)", f"print(source(m.tail(1)).line.tolist())\n{last}")
    result = Agent(model).run("Total?", inputs=inputs)
    assert WARNING.format(1) in result.warnings
    assert result.steps[2].output == "[8, 5]"


def test_an_answer_given_out_of_sight_is_not_called_clean(bench):
    assert unchecked(bench.run("list(map(final, [pay.merge(sites).gross.sum()]))"))
