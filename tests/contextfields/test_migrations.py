"""Web pages give their source, and a first sheet has its file's key, only in sessions of earlier releases."""

import pandas as pd
import pytest

from contextfields import Table, load
from contextfields.migrations import with_released_names
from contextfields.values import portable

PAGE = '<h1>Fees</h1>\n<p><a href="rates.txt">Rates</a></p>\n'


@pytest.fixture
def site(write):
    write("Ten an hour.", "site/rates.txt")
    return write(PAGE, "site/fees.html").parent


def stored_and_revived(value):
    return portable.revive(portable.recipe(value))


def test_a_corpus_gives_a_page_as_text_and_still_does_once_it_is_stored(site):
    corpus = stored_and_revived(load(site).value)
    assert (corpus["fees.html"], corpus["fees.html"].html) == ("Fees\nRates", PAGE)
    assert (corpus.search("href").empty, corpus.search("^Rates").line.tolist()) == (True, [2])


def test_a_corpus_that_was_released_gives_a_page_as_source_and_keeps_its_recipe(site):
    recipe = {"version": 1, "kind": "corpus", "root": str(site), "paths": ["fees.html", "rates.txt"]}
    for corpus in (portable.revive(recipe), with_released_names(site, load(site)).value):
        assert (corpus["fees.html"], corpus["fees.html"].pages) == (PAGE, ["Fees\nRates"])
        assert corpus.search("href|hour").file.tolist() == ["fees.html", "rates.txt"]
        assert portable.recipe(corpus) == recipe


def test_a_page_that_was_released_stays_its_source(site):
    state = {"_path": str(site / "fees.html"), "_options": {}, "_is_html": True}
    page = portable.revive({"version": 2, "kind": "document", "text": PAGE, "state": state})
    for found in (page, stored_and_revived(page)):
        assert (found, found.html, found.pages) == (PAGE, PAGE, ["Fees\nRates"])


def test_only_a_folder_with_several_sheets_in_a_workbook_has_other_keys(write, tmp_path):
    folder = write("vendor,tier\nA,1\n", "in/vendors.csv").parent
    sales, costs = pd.DataFrame({"who": ["a"], "sold": [1]}), pd.DataFrame({"item": ["b"], "cost": [2]})
    sales.to_excel(folder / "plan.xlsx", index=False)
    assert with_released_names(folder, today := load(folder)) is today
    with pd.ExcelWriter(folder / "budget.xlsx") as writer:
        sales.to_excel(writer, sheet_name="Sales", index=False)
        costs.to_excel(writer, sheet_name="Costs", index=False)
    assert with_released_names(folder / "budget.xlsx", today := load(folder / "budget.xlsx")) is today
    for given in (folder, Table(folder)):
        then = with_released_names(given, load(given))
        assert list(then.value) == ["budget", "budget Costs", "plan", "vendors"]
