"""Seeded, messy exports of a public body's grants, purchasing, staff and bank records."""

from pathlib import Path

import numpy as np
import pandas as pd

Rng = np.random.Generator
PLACES = [
    "Alder",
    "Birch",
    "Cedar",
    "Dale",
    "Elm",
    "Fern",
    "Glen",
    "Heath",
    "Ivy",
    "Juniper",
    "Kings",
    "Larch",
    "Moor",
    "Nether",
    "Oak",
]
BODIES = ["Arts Trust", "Youth Club", "Housing Society", "Food Bank", "Sports Group", "Heritage Fund"]
TRADES = ["Builders Ltd", "Systems Ltd", "Consulting"]
DEPARTMENTS = ["Communities", "Digital", "Estates", "Finance", "Transport"]


def _days(rng: Rng, start: str, span: int, n: int) -> pd.Series:
    return pd.Series(pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, span, n), unit="D"))


def _ibans(rng: Rng, n: int) -> list[str]:
    return [f"GB{rng.integers(10, 99)}CIVB{rng.integers(10**13, 10**14)}" for _ in range(n)]


def _spoil(rng: Rng, text: pd.Series, share: float) -> pd.Series:
    """Put about `share` of the values in lower case or give them a trailing space."""
    draw = rng.random(len(text))
    return text.mask(draw < share, text + " ").mask(draw < share / 2, text.str.lower())


def _staff(rng: Rng, n: int = 40) -> pd.DataFrame:
    """One clean row per employee; left_on is null for those still employed."""
    grade = rng.integers(1, 6, n)
    return pd.DataFrame(
        {
            "staff_id": [f"S{i:03d}" for i in range(1, n + 1)],
            "department": rng.choice(DEPARTMENTS, n),
            "grade": grade,
            "hourly_rate": (14 + 7 * grade + rng.random(n) * 4).round(2),
            "iban": _ibans(rng, n),
            "left_on": _days(rng, "2024-03-01", 240, n).where(np.arange(n) % 8 == 5),
        }
    )


def _recipients(rng: Rng, staff: pd.DataFrame, n: int = 90) -> pd.DataFrame:
    """Master data that keeps old versions: the row with the latest updated_on is current."""
    first = pd.DataFrame(
        {
            "recipient_id": np.arange(101, 101 + n),
            "name": [f"{p} {b}" for p in PLACES for b in BODIES],
            "sector": rng.choice(["Charity", "Company", "School", None], n, p=[0.45, 0.25, 0.18, 0.12]),
            "region": rng.choice(["North", "South", "East", "West"], n),
            "iban": _ibans(rng, n),
            "updated_on": _days(rng, "2021-01-01", 600, n),
        }
    )
    first.loc[[7, 41], "iban"] = staff.iban[[3, 20]].to_numpy()
    first.loc[[30, 62], "iban"] = first.iban[[12, 55]].to_numpy()
    later = first.iloc[4::7].assign(updated_on=lambda d: d.updated_on + pd.Timedelta(days=650))
    later.loc[later.index[::2], "iban"] = _ibans(rng, 7)
    later.loc[later.index[::3], "region"] = "West"
    both = pd.concat([first, later]).sample(frac=1, random_state=3, ignore_index=True)
    return both.assign(region=_spoil(rng, both.region, 0.2))


def _grants(rng: Rng, staff: pd.DataFrame, n: int = 240) -> pd.DataFrame:
    """One row per grant; a few have no theme or name a recipient that is not on file."""
    start = _days(rng, "2023-01-01", 540, n)
    grants = pd.DataFrame(
        {
            "grant_id": [f"G-{i:04d}" for i in range(1, n + 1)],
            "recipient_id": rng.integers(101, 185, n),
            "programme": rng.choice(["Culture", "Green", "Health", "Skills", "Youth"], n),
            "theme": rng.choice(["Capital", "Revenue", "Pilot", None], n, p=[0.35, 0.35, 0.18, 0.12]),
            "awarded": rng.lognormal(10.2, 0.8, n).round(-2),
            "award_date": start,
            "end_date": start + pd.to_timedelta(rng.choice([270, 365, 540], n), unit="D"),
            "status": rng.choice(["active", "closed", "withdrawn"], n, p=[0.55, 0.37, 0.08]),
            "officer_id": rng.choice(staff.staff_id[:12], n),
        }
    )
    grants.loc[[17, 88, 140, 203], "recipient_id"] = [901, 902, 903, 901]
    return grants


def _instalments(rng: Rng, grants: pd.DataFrame, staff: pd.DataFrame) -> pd.DataFrame:
    """Payments in euros with times of day; some rows were exported twice and some have no known grant."""
    funded = grants.sample(frac=0.92, random_state=5).sort_index()
    rows = funded.loc[funded.index.repeat(rng.integers(1, 6, len(funded)))].reset_index(drop=True)
    n, seq = len(rows), rows.groupby("grant_id").cumcount() + 1
    minutes = (seq * 70 - rng.integers(0, 60, n)) * 1440 + rng.integers(420, 1200, n)
    out = pd.DataFrame(
        {
            "instalment_id": np.arange(50001, 50001 + n),
            "grant_id": rows.grant_id,
            "seq": seq,
            "amount": (rows.awarded * rng.choice([0.15, 0.2, 0.25, 0.3], n)).round(2),
            "paid_at": rows.award_date + pd.to_timedelta(minutes, unit="min"),
            "state": rng.choice(["paid", "cancelled"], n, p=[0.93, 0.07]),
            "approved_by": pd.Series(rng.choice(staff.staff_id[:20], n)).mask(rng.random(n) < 0.06),
        }
    )
    out.loc[50::110, "grant_id"] = [f"G-{9001 + i}" for i in range(len(out.loc[50::110]))]
    return pd.concat([out, out.iloc[9::45]]).sample(frac=1, random_state=7, ignore_index=True)


def _contracts(rng: Rng, n: int = 60) -> pd.DataFrame:
    """One clean row per contract; supplier_no is text with leading zeros."""
    names, pick = [f"{p} {t}" for p in PLACES[:10] for t in TRADES], rng.integers(0, 30, n)
    start = _days(rng, "2023-03-01", 330, n)
    return pd.DataFrame(
        {
            "contract_id": [f"CT-{i:03d}" for i in range(1, n + 1)],
            "supplier_no": [f"{400 + i:06d}" for i in pick],
            "supplier": [names[i] for i in pick],
            "department": rng.choice(DEPARTMENTS, n),
            "ceiling": rng.integers(30, 200, n) * 1000.0,
            "procedure": rng.choice(["open", "framework", "direct"], n),
            "starts": start,
            "ends": start + pd.Timedelta(days=540),
        }
    )


def _orders(rng: Rng, contracts: pd.DataFrame, staff: pd.DataFrame, n: int = 700) -> pd.DataFrame:
    """Purchase orders in euros, with amounts and day-first dates as text and contract ids typed by hand."""
    under = contracts.iloc[rng.integers(0, 56, n)].reset_index(drop=True)
    amount = rng.lognormal(8.2, 1.1, n).round(2) * np.where(rng.random(n) < 0.03, -1, 1)
    kinds = ["Works", "IT", "I.T.", "Consultancy", "consultancy", "Supplies", None]
    return pd.DataFrame(
        {
            "po_id": [f"PO{i:05d}" for i in range(1, n + 1)],
            "contract_id": _spoil(rng, under.contract_id, 0.14).mask(rng.random(n) < 0.08),
            "supplier_no": under.supplier_no.astype(int),
            "category": rng.choice(kinds, n, p=[0.26, 0.18, 0.06, 0.16, 0.05, 0.21, 0.08]),
            "amount": [f"{a:,.2f}" for a in amount],
            "ordered": _days(rng, "2024-01-01", 366, n).dt.strftime("%d/%m/%Y"),
            "raised_by": rng.choice(staff.staff_id, n),
            "approved_by": pd.Series(rng.choice(staff.staff_id[:15], n)).mask(rng.random(n) < 0.05),
        }
    )


def _timesheets(rng: Rng, grants: pd.DataFrame, staff: pd.DataFrame, n: int = 1800) -> pd.DataFrame:
    """Hours booked in 2024; no grant means overhead work, and -1 hours means not filled in."""
    return pd.DataFrame(
        {
            "entry_id": np.arange(1, n + 1),
            "staff_id": rng.choice(staff.staff_id[:38], n),
            "grant_id": pd.Series(rng.choice(grants.grant_id[:200], n)).mask(rng.random(n) < 0.1),
            "work_date": _days(rng, "2024-01-01", 366, n),
            "hours": np.where(rng.random(n) < 0.03, -1, rng.integers(2, 18, n) / 2),
        }
    )


def _bank(rng: Rng, paid: pd.DataFrame, grants: pd.DataFrame, recipients: pd.DataFrame) -> pd.DataFrame:
    """Statement lines in cents, debits negative; some instalments are missing, short or debited twice."""
    current = recipients.sort_values("updated_on").groupby("recipient_id").iban.last()
    rows = paid[paid.state == "paid"].drop_duplicates().sample(frac=0.97, random_state=9)
    rows = pd.concat([rows, rows.head(5)], ignore_index=True)
    iban = rows.grant_id.map(grants.set_index("grant_id").recipient_id).map(current).fillna(_ibans(rng, 1)[0])
    debits = pd.DataFrame(
        {
            "booked_on": rows.paid_at.dt.normalize()
            + pd.to_timedelta(rng.integers(0, 6, len(rows)), unit="D"),
            "reference": "INST " + rows.instalment_id.astype(str),
            "amount_cents": -(rows.amount * 100).round().astype(int)
            + np.where(rows.index % 70 == 30, 5000, 0),
            "iban": iban.mask(rng.random(len(rows)) < 0.3, iban.str.replace(r"(.{4})", r"\1 ", regex=True)),
        }
    )
    other = pd.DataFrame(
        {
            "booked_on": _days(rng, "2023-02-01", 800, 36),
            "iban": None,
            "reference": ["BANK FEE", "Bank fee (intl.)", "TREASURY FUNDING"] * 12,
            "amount_cents": rng.integers(10, 60, 36) * np.array([-100, -150, 1_200_000] * 12),
        }
    )
    lines = pd.concat([debits, other]).sort_values("booked_on", kind="stable", ignore_index=True)
    return lines.assign(line_no=lines.index + 1, iban=lines.iban.astype("str"))


def _debarred(rng: Rng, contracts: pd.DataFrame, recipients: pd.DataFrame) -> pd.DataFrame:
    """An outside watch list, mostly in capitals, with one row per listing."""
    known = [*contracts.supplier.unique()[[2, 9, 15]], *recipients.name.unique()[[5, 22, 47, 60]]]
    names = [*known, known[0], known[3], *(f"{p} Holdings" for p in PLACES)]
    return pd.DataFrame(
        {
            "name": [name if i in (0, 3, 7, 8) else name.upper() for i, name in enumerate(names)],
            "reason": rng.choice(["fraud", "insolvency", "tax"], len(names)),
            "listed_on": _days(rng, "2023-01-01", 500, len(names)),
        }
    )


def make(folder: Path) -> dict[str, object]:
    """Return the nine inputs, three of them as CSV files written to `folder`."""
    rng = np.random.default_rng(2024)
    staff = _staff(rng)
    recipients, grants, contracts = _recipients(rng, staff), _grants(rng, staff), _contracts(rng)
    instalments = _instalments(rng, grants, staff)
    inputs: dict[str, object] = {
        "staff": staff,
        "recipients": recipients,
        "contracts": contracts,
        "orders": _orders(rng, contracts, staff),
        "bank": _bank(rng, instalments, grants, recipients),
        "debarred": _debarred(rng, contracts, recipients),
    }
    files = {"grants": grants, "instalments": instalments, "timesheets": _timesheets(rng, grants, staff)}
    for name, table in files.items():
        inputs[name] = path = folder / f"{name}.csv"
        table.to_csv(path, index=False)
    return inputs
