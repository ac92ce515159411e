from concurrent.futures import ThreadPoolExecutor

import pytest

from rlm.errors import InputError
from rlm.testing import Completion, ContextOverflow, ModelError, ScriptedModel, step
from tests.models.calls import QUESTION, ask, describe


def test_each_kind_of_reply_is_given_in_order_across_sessions():
    cut = Completion("x =", 1, 2, cut=True)
    model = ScriptedModel(["one", cut, ContextOverflow("long"), lambda messages: messages[0].content])
    assert ask(model).text == "one"
    assert ask(model) is cut
    with pytest.raises(ContextOverflow):
        ask(model)
    assert ask(model).text == QUESTION[0].content
    with pytest.raises(ModelError, match="ran out of replies: it has 4, and this is call 5"):
        ask(model)
    assert model.calls == [list(QUESTION)] * 5


def test_one_async_function_answers_every_call():
    async def count(messages):
        return str(len(messages))

    model = ScriptedModel(count)
    assert [ask(model).text, ask(model, QUESTION[:1]).text] == ["2", "1"]


@pytest.mark.parametrize("dollars", [None, 0, 0.25])
def test_the_price_is_unknown_unless_given(dollars):
    model = ScriptedModel(["ok"], dollars_per_call=dollars)
    assert (describe(model).priced, ask(model).dollars) == (dollars is not None, dollars)


def test_threads_each_get_a_different_reply():
    model = ScriptedModel([str(n) for n in range(64)])
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: int(ask(model).text), range(64))) == list(range(64))


def test_mistaken_scripts_are_explained():
    with pytest.raises(InputError, match="list of replies"):
        ScriptedModel("one reply")
    with pytest.raises(ModelError, match="must be text"):
        ask(ScriptedModel(lambda _: None))


def test_step_dedents_and_outgrows_backticks_in_the_code():
    assert step("\n    x = 1\n    final(x)\n    ") == "```python\nx = 1\nfinal(x)\n```"
    assert step("s = '```'") == "````python\ns = '```'\n````"
