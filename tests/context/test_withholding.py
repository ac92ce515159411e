"""With `samples=False`, nothing that the runtime itself writes for a model holds a cell value."""

import re

import pandas as pd
import pytest

from rlm import Agent, ContextField, ContextPolicy, tool
from rlm.evidence import verify
from rlm.support.cell_values import marked, words_in
from tests.support import prompt_text, scripted

PAY = pd.DataFrame(
    {
        "supplier": ["Zorblax", "Quuxley", "ZORBLAX", None],
        "code": [80417, 80523, 80417, 80611],
        "amount": [7319.25, 4622.75, 9158.5, 6284.5],
    }
)
SITES = pd.DataFrame({"supplier": ["Quuxley", "Quuxley"], "site": ["Yonderby", "Xanthorpe"]})
VALUES = re.compile(
    r"zorblax|quuxley|yonderby|xanthorpe|80[456]\d\d|7,?319|4,?622|9,?158|6,?284", re.IGNORECASE
)
PIVOT = (
    "wide = pay.pivot_table(index='code', columns='supplier', values='amount', aggfunc='sum', dropna=False)"
)


def hiding(*codes, **options):
    """The result, and all that any model was sent."""
    model = scripted(*codes)
    hidden = dict.fromkeys(("pay", "sites"), ContextField(samples=False))
    result = Agent(model, context_fields=hidden, **options).run("Audit.", {"pay": PAY, "sites": SITES})
    told = "\n".join(prompt_text(call) for call in model.calls)
    assert VALUES.findall(told) == []
    return result, told


@pytest.mark.slow
def test_a_concern_keeps_its_counts_and_names_for_the_model_and_its_amounts_for_people():
    grouped = "by = pay.groupby('supplier').amount.sum()"
    result, told = hiding(grouped, *["final(pay.merge(sites).amount.sum() + by.sum())"] * 2)
    assert "left out 1 row with no `supplier`, holding «hidden» of `amount`" in told
    assert "turned 1 row of `pay` into 2, because" in told
    assert "rose by «hidden»" in told
    assert "holding «6,284.50» of `amount`" in " ".join([result.reason, *result.warnings])
    assert verify(result.session_id, inputs={"pay": PAY, "sites": SITES})


@pytest.mark.slow
def test_labels_that_were_values_stay_out_of_shapes_hints_descriptions_and_recaps():
    steps = [
        f"{PIVOT}\nby_code = pay.set_index('code').T\nown = pay.assign(net=1)",
        "wide['absent']",
        "print(describe(wide), describe(dict(list(pay.groupby('code')))), describe(own))",
        "print(history[1]['error'])",
        "import os; os._exit(1)",
        *["print('-' * 2500)"] * 6,
        "final(len(pay))",
    ]
    _, told = hiding(*steps, context_policy=ContextPolicy(budget_chars=12_000, checkpoint=False))
    for expected in (
        "columns: 'supplier', 'code', 'amount', 'net'",
        "The columns of `wide` are [«hidden»",
        "- 'net': int64",
    ):
        assert expected in told
    assert "Restored variables" in told
    assert "Live variables" in told


def test_an_answer_that_does_not_fit_its_type_is_not_quoted():
    _, told = hiding(
        "final(pay.dropna().set_index('supplier').amount.to_dict())", "final({})", output=dict[str, int]
    )
    assert "It got: dict, 3 keys" in told


@pytest.mark.slow
def test_child_agents_get_no_values_and_give_none_back():
    doubtful = "final(len(rows), uncertain=f'It may miss {rows.columns[0]!r} and {rows.max().max()}.')"
    _, told = hiding(
        f"{PIVOT}\nn = rlm_query('Count.', {{'rows': wide}})", "same = rows", doubtful, "final(len(pay))"
    )
    assert "uncertain of its answer: It may miss «hidden» and «hidden»" in told

    helper = scripted("same = rows", "final(len(rows))")
    hiding(
        f"{PIVOT}\nhelp_me('Count.', {{'rows': wide}})",
        "final(len(pay))",
        tools=[tool(Agent(helper), name="help_me")],
    )
    assert VALUES.findall(prompt_text(helper.calls[-1])) == []


@pytest.mark.slow
def test_a_reviewer_and_the_agent_that_evidence_is_handed_to_get_none():
    answer = "final(pay.set_index('code').T)"
    result, _ = hiding(PIVOT, answer, "final({'verdict': 'ready'})", review=True)
    assert [item.status for item in result.evidence if item.kind == "review"] == ["ready"]
    assert "variable `evidence`" in hiding(f"{PIVOT}\nhand_over(wide)", "final(len(pay))", distill=True)[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("took in 2 rows where `amount` is -999", "took in 2 rows where `amount` is «-999»"),
        ("the mean of `Acme` is 12, and 1e+20", "the mean of «`Acme`» is «12», and «1e+20»"),
        ("in step 3 (see pay.csv, lines 4, 10–12)", "in step 3 (see pay.csv, lines 4, 10–12)"),
        ("the column's total and the row's «it's 5»", "the column's total and the row's «it's 5»"),
        ("'a»b' or \"O'Neil\"", "«'a>b'» or «\"O'Neil\"»"),
    ],
)
def test_a_number_or_a_name_is_marked_unless_it_is_plainly_no_value(text, expected):
    assert marked(text, words_in("amount 12"), has_figures=True) == expected
