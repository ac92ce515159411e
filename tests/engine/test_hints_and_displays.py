"""What the model is shown when a step slips, or displays something that is not plain text."""

import pytest

from rlm_kernels.sandbox import obstacle
from tests.support import require, require_module


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        ("df = pd.read_csv('data.csv')", "df = ledger.copy()"),
        ("df = pd.read_csv(ledger)", "df = ledger.copy()"),
        ("if True:\n    n = len(pd.read_excel(\n'a.xlsx', header=0))", "n = len(ledger.copy())"),
    ],
)
def test_reading_a_table_that_is_loaded_gets_the_line_to_write(run, replies, slip, mended):
    result = run(slip, f"{mended}\nfinal(len(ledger))")
    assert f"replace the line with:\n{mended}\n" in replies.told() and result.output == 1000


def test_a_missing_package_is_met_with_those_that_are_there(run):
    require(not obstacle(), "the sandbox does not work here")
    error = run("import no_such_package").steps[0].error
    assert "there is no network or pip" in error and "installed: pandas, numpy, pyarrow, duckdb" in error


def test_a_missing_helper_of_pandas_is_met_the_same_way(run):
    hidden = "import sys\nfrom unittest.mock import patch\nwith patch.dict(sys.modules, tabulate=None):"
    error = run(f"{hidden} ledger.to_markdown()").steps[0].error
    assert "df.to_string()" in error and "what is installed" in error


def test_a_misspelt_import_from_an_installed_package_gets_no_such_hint(run):
    assert "installed" not in run("from decimal import Decimel").steps[0].error


def test_workbooks_are_read_without_openpyxl(run):
    code = """
        import io, sys
        from unittest.mock import patch
        from rlm_kernels.guest.output import displays
        pd.DataFrame({'a': [7]}).to_excel(book := io.BytesIO(), engine='xlsxwriter')
        with patch.dict(sys.modules, openpyxl=None):
            displays._configure_pandas_once.__wrapped__()
            final(int(pd.read_excel(book)['a'][0]))
    """
    assert run(code).output == 7


@pytest.mark.parametrize("show", ["{}", "display({})"])
@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Markdown('**Total** 5')", "**Total** 5"),
        ("HTML('<style>p {}</style><p>Total &amp; <b>tax</b></p><p>5')", "Total & tax\n5"),
        ("pd.DataFrame({'a': [1234.5]}, ['x']).style.format('{:,.2f}')", "| a\nx | 1,234.50"),
    ],
)
def test_rich_values_are_shown_as_their_text(run, replies, show, value, text):
    result = run(f"from IPython.display import HTML, Markdown\n{show.format(value)}", "pass")
    assert result.steps[0].output == text and "call final(" not in replies.told()


def test_a_display_that_cannot_be_kept_is_said_to_be_lost(run):
    output = run("display({'application/vnd.plotly.v1+json': {'data': []}}, raw=True)").steps[0].output
    assert output == "[display not kept: only text and matplotlib plots are]"


def chart(run, label):
    require_module("matplotlib")
    code = f"import matplotlib.pyplot as plt\nplt.bar(list({label!r}), 1)\nplt.title({label!r})\nplt.show()"
    return run(code).steps[0].output


def test_characters_that_no_font_has_make_one_line(run):
    assert chart(run, "\U0010fff0\U0010fff1").splitlines() == [
        "[plot]",
        "[The chart's font lacks \U0010fff0\U0010fff1, so labels with these characters will not be drawn.]",
    ]


def test_an_installed_font_draws_japanese(run):
    require_module("matplotlib")
    from matplotlib.font_manager import findSystemFonts

    require(
        any("fallback" in path.lower() or "cjk" in path.lower() for path in findSystemFonts()), "no CJK font"
    )
    assert chart(run, "東京大阪") == "[plot]"
