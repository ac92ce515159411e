import datetime as dt
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from rlm.presentation import markdown
from rlm.presentation.amounts import Scale, exact
from rlm.presentation.figures import Column
from rlm.presentation.screen import Screen
from rlm.views.report.blocks import Grid, Layout, parts_of
from rlm.views.report.drawing import draw

CENTS = [Scale(2, 1000, 1e7)]


def laid_out(value, question="?"):
    block = Layout(50, CENTS).answer(value, question)
    return {
        "/".join(path): [tuple(part.headers), *part.rows] if isinstance(part, Grid) else part.text
        for path, part in parts_of(block)
    }


def on_a_terminal(value, width):
    screen = Screen(file=io.StringIO(), force_terminal=True, color_system=None, width=width, height=50)
    draw(screen, Layout(50).answer(value, ""))
    return screen.file.getvalue()


@pytest.mark.parametrize(
    ("name", "values", "texts"),
    [
        ("gross", [7574821.8399999995, 1200.5, None], ["7,574,821.84", "1,200.50", ""]),
        ("Soll", [1500.0, -1.862645149230957e-09], ["1,500.00", "0.00"]),
        ("invoice_total", [1250000, 2024], ["1,250,000", "2,024"]),
        ("number of payments", [12500], ["12,500"]),
        ("invoice", [10023.0, np.nan], ["10023", ""]),
        ("Transaction number", [5100080972], ["5100080972"]),
        ("payment_id", [2**63], ["9223372036854775808"]),
        ("since", [2019.0, 2024.0, np.nan], ["2019", "2024", ""]),
        ("rate", [1.0825, 0.9], ["1.0825", "0.9000"]),
        ("fee", [Decimal("12345678901234567890.125")], ["12,345,678,901,234,567,890.125"]),
        ("x", [np.float32(0.1), float("inf")], ["0.10", "inf"]),
        ("p", [1e-30], ["1e-30"]),
        ("paid", [pd.Timestamp("2025-03-01"), pd.NaT], ["2025-03-01", ""]),
        (
            "at",
            [dt.datetime(2025, 3, 1), dt.datetime(2025, 3, 1, 9)],
            ["2025-03-01 00:00:00", "2025-03-01 09:00:00"],
        ),
        ("code", ["00417", True], ["00417", "True"]),
    ],
)
def test_a_column(name, values, texts):
    column = Column(name, values, CENTS)
    assert (column.texts, column.style.rounded) == (texts, False)


def test_a_quotient_is_rounded_and_says_so():
    grid = Layout(5, CENTS).answer([{"share": 1 / 3, "mean": 275982.110585106}], "")
    assert (grid.rows, grid.footer) == ([("0.333333", "275,982.11")], "Shown rounded: share, mean.")


def test_only_the_question_tells_a_total_from_an_id():
    assert laid_out(1234567, "What is the total?") == {"": "1,234,567"}
    assert laid_out(1234567, "Which invoice has the largest total?") == {"": "1234567"}


def test_row_labels_are_kept_where_they_say_something():
    years = pd.DataFrame({"gross": [1000.5, 20.0]}, index=[2023, 2024])
    assert laid_out(years) == {"": [("", "gross"), ("2023", "1,000.50"), ("2024", "20.00")]}
    assert laid_out(years.assign(vendor="A").set_axis([7, 31]))[""][0] == ("gross", "vendor")
    levels = pd.Series([1.5], pd.MultiIndex.from_tuples([("A", 2024)], names=["vendor", "year"]), name="net")
    assert laid_out(levels) == {"": [("vendor", "year", "net"), ("A", "2024", "1.50")]}


def test_nested_results_are_headings_and_tables():
    value = {"total": 5000.0, "by": {"Acme": {"count": 1200, "net": 1.5}, "Bolt": {"count": 2, "net": 3.0}}}
    value["cases"] = [{"vendor": "Acme", "pairs": [{"invoice": 10023, "lines": [4, 9]}]}]
    assert laid_out(value) == {
        "total": "5,000.00",
        "by": [("", "count", "net"), ("Acme", "1,200", "1.50"), ("Bolt", "2", "3.00")],
        "cases/1/vendor": "Acme",
        "cases/1/pairs": [("invoice", "lines"), ("10023", "4; 9")],
    }


@pytest.mark.parametrize("width", [30, 60, 200])
def test_a_terminal_never_folds_a_figure(width):
    table = pd.DataFrame({f"amount {n}": [1234567.89 + n] for n in range(4)}).assign(
        memo="a long line of words"
    )
    drawn = on_a_terminal(table, width)
    assert all(f"{1234567.89 + n:,.2f}" in drawn for n in range(4))


def test_a_terminal_renders_markdown_and_keeps_hostile_text():
    drawn = on_a_terminal({"a": "**Two** found <b>here</b>\n\x1b]0;x\x07", "b": "SQ *CAFE* [red]"}, 80)
    assert "Two found <b>here</b>" in drawn and "SQ *CAFE* [red]" in drawn and "\x1b" not in drawn


def test_no_width_of_terminal_costs_a_digit():
    table = pd.DataFrame(
        {
            "department": ["HM Revenue and Customs", "日本 銀行"],
            "expense type": ["Desktop services and other costs", "Rent"],
            "supplier": ["A very long name of a supplier Ltd", "B"],
            "amount": [17183005.62, 5.0],
            "line": [112, 3],
        }
    )
    for width in range(30, 120):
        screen = Screen(file=io.StringIO(), width=width, force_terminal=True, color_system=None)
        draw(screen, Layout(50, CENTS).answer(table, "?"), indent=2)
        assert {"17,183,005.62", "112", "Customs"} <= set(screen.file.getvalue().split()), width


def test_a_tables_row_is_shown_field_by_field():
    row = pd.Series({"Transaction number": 5100086773, "Cost Element": 544076, "Amount": 1200.5}, name=150)
    shown = {"Transaction number": "5100086773", "Cost Element": "544076", "Amount": "1,200.50"}
    assert laid_out(row) == shown
    assert laid_out({"invoice with largest amount": 5100086773}) == {
        "invoice with largest amount": "5100086773"
    }


def test_markdown_loses_nothing_of_the_data_in_it():
    page = markdown.as_html("| Supplier | Amount |\n|-|-|\n| A|B | 108.22 |\n\nSQ *CAFE*LONDON is *new*.")
    assert all(text in page for text in ("A|B | 108.22", "SQ *CAFE*LONDON", "<em>new</em>"))
    assert "<td>A|B</td>" in markdown.as_html("| a | b |\n|-|-|\n| A\\|B | |")
    assert not markdown.is_prose("**VOID** Acme Ltd")
    assert markdown.is_prose("**Total:** 500")


@pytest.mark.parametrize("rows", [300, 5_000_000])
def test_a_ratio_a_penny_short_of_one_is_not_one(rows):
    total, scales = 51884636.79, [Scale(2, rows, 6e7)]
    assert exact((total - 0.01) / total, scales) is None
    assert exact(100 * (total - 0.01) / total, scales) is None
    assert exact((total + 0.1 + 0.2) - (total - 0.7), scales) == Decimal("1.00")
