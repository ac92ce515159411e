from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def test_mixed_spellings_give_one_column_of_dates(column):
    spellings = ["2024-03-15", "15/03/2024", "15-MAR-24", "15 Mar  2024", "March 15th, 2024", "15. März 2024"]
    values, loaded = column(*spellings, "Fri, 15 Mar 2024", "2024年3月15日", "15MAR2024")
    assert set(values) == {datetime(2024, 3, 15)}
    assert not loaded.warnings


def test_one_late_value_settles_the_order_for_all(column):
    assert column(*["03/04/2025"] * 500, "04/13/2025")[0][0] == datetime(2025, 3, 4)
    assert column(*["03/04/2025"] * 500, "13/04/2025")[0][0] == datetime(2025, 4, 3)


def test_an_ambiguous_order_is_a_warning_until_it_is_given(column):
    assert "dayfirst=" in column("03/04/2025", "05/04/2025")[1].warnings[0]
    values, loaded = column("03/04/2025", dayfirst=False)
    assert (values, loaded.warnings) == ([datetime(2025, 3, 4)], ())


def test_a_column_with_both_orders_is_not_guessed(column):
    values, loaded = column("13/01/2025", "01/13/2025", "03/04/2025")
    assert values[2] == "03/04/2025"
    assert "kept as text" in loaded.warnings[0]


def test_an_impossible_date_is_kept_and_cited(column):
    values, loaded = column("15/01/2025", "31/02/2025", "16/01/2025")
    assert values[1] is None
    assert loaded.value["value_unparsed"][1] == "31/02/2025"
    assert "line 3" in loaded.warnings[0]


def test_clock_times_and_zones(column):
    assert column("15/01/2025 1:05 PM", "16/01/2025 12:00 am")[0] == [
        datetime(2025, 1, 15, 13, 5),
        datetime(2025, 1, 16),
    ]
    for zoned in ("2025-01-15T00:30:00+05:30", "15 Jan 2025 00:30 +0530"):
        assert column(zoned)[0] == [datetime(2025, 1, 14, 19, tzinfo=UTC)]
    assert "time zone" in column("2025-01-15T00:30:00Z", "2025-01-15T00:30:00")[1].warnings[0]


def test_bare_digits_are_dates_only_under_a_dates_name(column):
    assert column("45306", "20240115", name="Posting date")[0] == [datetime(2024, 1, 15)] * 2
    assert column("45306", "45307", name="Spend to date")[0] == [45306, 45307]
    assert column("45306", "45307")[0] == [45306, 45307]


@pytest.mark.parametrize(
    ("name", "cells"), [("v", ["1.2.10", "1.3.11"]), ("Sort code", ["20-11-45"]), ("v", ["2024-01"])]
)
def test_look_alikes_stay_text(column, name, cells):
    assert column(*cells, name=name)[0] == cells


@seeded
@given(
    days=st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=8),
    spelling=st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"]
    ),
)
def test_dates_are_right_or_come_with_a_warning(column, days, spelling):
    cells = [day.strftime(spelling) for day in days]
    truth = [datetime(day.year, day.month, day.day) for day in days]
    values, loaded = column(*cells)
    is_doubtful = spelling[3:5] in ("%m", "%d") and "%Y/" not in spelling and "%B" not in spelling
    is_doubtful &= all(d.day <= 12 for d in days) and any(d.day != d.month for d in days)
    assert bool(loaded.warnings) == is_doubtful
    assert is_doubtful or values == truth
    assert column(*cells, dayfirst=spelling.startswith("%d"))[0] == truth
