"""Each kind of mistake is caught however it is spelt, and its sound neighbour is left alone."""

import pytest

from tests.rowchecks.programs import MISTAKES, SOUND, UNSEEN, program


@pytest.mark.parametrize(
    ("problem", "code", "words"), [(problem, *case) for problem, cases in MISTAKES.items() for case in cases]
)
def test_a_mistake_raises_a_concern(run, problem, code, words):
    concerns = run(program(code)).concerns
    assert problem in [concern.finding.problem for concern in concerns if words in str(concern)], [
        *map(str, concerns)
    ]


@pytest.mark.parametrize("code", SOUND)
def test_sound_work_is_checked_and_raises_none(run, code):
    outcome = run(program(code))
    assert (outcome.concerns, outcome.unchecked) == ([], [])


@pytest.mark.parametrize(("code", "what"), UNSEEN)
def test_work_out_of_sight_is_not_called_clean(run, code, what):
    assert f"not checked: {what}" in run(program(code)).unchecked


@pytest.mark.parametrize(
    "code", ["pay.merge(sites).gross.sum()", "sql('SELECT sum(gross) FROM pay JOIN sites USING (payee)')"]
)
def test_a_concern_has_its_figures_as_fields(run, code):
    [concern] = run(program(code)).concerns
    found = concern.finding
    assert (found.kind, found.columns, found.examples) == ("repeats", ("gross",), ("A",))
    assert found.figures == {"keys": 1, "rows": 5, "rows_after": 7, "excess": pytest.approx(301.3)}


def test_the_fields_hold_no_value_that_the_sentence_leaves_out(run):
    [concern] = run("final((pd.Series(list('abcdefghi'), name='code') == 'z').sum())").concerns
    assert concern.finding.examples == tuple("zabcdef")


def test_only_the_operations_behind_the_answer_are_listed(run):
    outcome = run(
        "pay.merge(payees).groupby('team').size()",
        "big = pay[pay.gross > 100]",
        "final(big.merge(payees).groupby('payee').gross.sum())",
    )
    operations = (entry.operation for entry in outcome.entries)
    listed = [(done.step, done.name, done.rows_in, done.rows_out) for done in operations]
    assert listed == [(2, "filter", 6, 4), (3, "merge", 4, 4), (3, "groupby", 4, 3)]


@pytest.mark.parametrize(
    ("table", "total", "words"),
    [
        ("{'amount': [5, 7], 'currency': ['EUR', 'USD']}", "amount", "across values of `currency`"),
        ("{'weight': [5, 700], 'weight_unit': ['kg', 'g']}", "weight", "across values of `weight_unit`"),
        ("{'stock': [*range(20), -999]}", "stock", "1 row where `stock` is -999"),
    ],
)
@pytest.mark.parametrize("code", ["t['{}'].sum()", "sql('SELECT sum({}) FROM t')"])
def test_values_that_cannot_be_added_as_they_stand(run, table, total, words, code):
    load = f"pd.DataFrame({table}).to_csv('t.csv', index=False)\nt = load('t.csv')"
    concern = run(load, f"final({code.format(total)})").concerns[0]
    assert (concern.kind, words in str(concern)) == ("units", True)


def test_rows_that_were_exported_twice(run):
    load = "pd.DataFrame({'id': [*range(20), 3], 'kind': 'x', 'amount': 5}).to_csv('t.csv', index=False)"
    load += "\nt = load('t.csv')"
    assert "has 1 row twice, with the same `id` («3»)" in str(run(load, "final(t.amount.sum())").concerns[0])
    assert not run(load, "final(t.drop_duplicates().amount.sum())").concerns
