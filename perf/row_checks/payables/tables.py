"""Seeded accounts-payable, payroll and expense tables for 2024, with the mess of real exports."""

from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")
MONTHS = [f"2024-{m:02}" for m in range(1, 13)]
CENTRES = ["0110", "0120", "0130", "0210", "0220", "0230", "0310", "0320", "1010", "1020", "1030", "1040"]


def _days(values: np.ndarray) -> pd.TimedeltaIndex:
    return pd.to_timedelta(values, unit="D")


def _employees(rng: np.random.Generator, n: int = 90) -> pd.DataFrame:
    """One row per employee. Some names and bank accounts are shared; E001 has no manager."""
    first = rng.choice(
        ["Ana", "Ben", "Cleo", "Dev", "Eva", "Finn", "Gita", "Hugo", "Ines", "Jon", "Kaya", "Leo"], n
    )
    last = rng.choice(
        [
            "Adler",
            "Brandt",
            "Costa",
            "Diaz",
            "Evans",
            "Fox",
            "Gray",
            "Holm",
            "Ito",
            "Jansen",
            "Klein",
            "Lund",
        ],
        n,
    )
    out = pd.DataFrame(
        {
            "employee_id": [f"E{i:03}" for i in range(1, n + 1)],
            "name": [f"{a} {b}" for a, b in zip(first, last, strict=True)],
            "cost_centre": rng.choice(CENTRES[:-1], n),
            "manager_id": [None] + ["E001"] * 7 + [f"E{i:03}" for i in rng.integers(2, 9, n - 8)],
            "hire_date": START - _days(rng.integers(30, 3500, n)),
            "salary": rng.integers(320, 1100, n) * 100,
            "bank_account": [f"DE{x}" for x in rng.integers(10**9, 10**10, n)],
        }
    )
    out["leave_date"] = pd.Series(START + _days(rng.integers(60, 300, n))).where(out.index % 9 == 8)
    out.loc[[40, 61], "bank_account"] = out.loc[[12, 30], "bank_account"].to_numpy()
    out.loc[[21, 55, 70], "bank_account"] = None
    return out


def _vendors(rng: np.random.Generator, employees: pd.DataFrame, n: int = 70) -> pd.DataFrame:
    """A master with history: the latest updated_at of a vendor is its current record."""
    stems = [
        "Acme",
        "Borg",
        "Cedar",
        "Delta",
        "Elm",
        "Fjord",
        "Gale",
        "Helix",
        "Iris",
        "Juno",
        "Kite",
        "Lumen",
        "Mesa",
        "Nova",
    ]
    forms = ["Ltd", "GmbH", "Group", "Partners", "& Co"]
    out = pd.DataFrame(
        {
            "vendor_id": [f"V{i:03}" for i in range(1, n + 1)],
            "vendor_name": [f"{stem} {form}" for form in forms for stem in stems],
            "country": rng.choice(["Germany", "germany", "DE", "France", "UK", "United Kingdom", "USA"], n),
            "category": rng.choice(["IT", "Facilities", "Consulting", "Logistics", "Marketing", None], n),
            "terms_days": rng.choice([14, 30, 45, 60], n),
            "bank_account": [f"DE{x}" for x in rng.integers(10**9, 10**10, n)],
            "blocked": rng.random(n) < 0.1,
            "updated_at": START - _days(rng.integers(100, 900, n)),
        }
    )
    staff = employees["bank_account"].iloc[[15, 33, 47]]
    out.loc[[5, 27, 44], "bank_account"] = [f"{a[:4]} {a[4:8]} {a[8:]}".lower() for a in staff]
    out.loc[[9, 38], "bank_account"] = None
    newer = out.iloc[[1, 3, 7, 12, 20, 31, 42, 50]].assign(
        bank_account=[f"DE{x}" for x in rng.integers(10**9, 10**10, 8)],
        updated_at=START + _days(rng.integers(20, 300, 8)),
        terms_days=[14, 30, 45, 60] * 2,
        blocked=[True, False, False, False] * 2,
    )
    return pd.concat([out, newer]).sample(frac=1, random_state=1).reset_index(drop=True)


def _invoices(rng: np.random.Generator, n: int = 900) -> pd.DataFrame:
    """Amounts are in the invoice currency; negative ones are credit notes. The last 14 were keyed twice."""
    vendor = rng.choice([*range(1, 65), 98, 99], n)
    out = pd.DataFrame(
        {
            "vendor_id": [f"V{v:03}" for v in vendor],
            "invoice_no": [f"INV-{x:05}" for x in rng.choice(20000, n, replace=False)],
            "cost_centre": rng.choice([*CENTRES[:-1], None], n),
            "invoice_date": START + _days(rng.integers(0, 366, n)),
            "currency": np.array(["EUR", "EUR", "USD", "EUR", "GBP", "EUR", "SEK"])[vendor % 7],
            "amount": rng.lognormal(7.6, 1.0, n).round(2),
            "status": rng.choice(["approved", "on hold", "cancelled"], n, p=[0.88, 0.07, 0.05]),
            "approver_id": rng.choice([f"E{i:03}" for i in range(1, 10)] + [None], n),
        }
    )
    out.loc[out["currency"] == "SEK", "amount"] = (out["amount"] * 11).round(2)
    out.loc[out.index % 41 == 0, "amount"] *= -1
    again = out[out["amount"] > 0].sample(14, random_state=2).reset_index(drop=True)
    again.loc[:8, "invoice_no"] = again["invoice_no"].str.replace("INV-", "inv ")
    out = pd.concat([out, again], ignore_index=True)
    out.insert(0, "invoice_id", np.arange(50001, 50001 + len(out)))
    out["due_date"] = out["invoice_date"] + _days(rng.choice([14, 30, 45, 60], len(out)))
    return out


def _payments(rng: np.random.Generator, invoices: pd.DataFrame) -> pd.DataFrame:
    """Some invoices are paid in two parts, 6 payments name no invoice, and 12 rows are exported twice."""
    paid = invoices[(invoices["status"] == "approved") & (invoices["amount"] > 0)]
    rows = []
    for inv in paid.sample(frac=0.88, random_state=3).itertuples():
        part = round(inv.amount * 0.4, 2)
        for amount in [part, round(inv.amount - part, 2)] if rng.random() < 0.2 else [inv.amount]:
            when = inv.invoice_date + pd.Timedelta(int(rng.integers(3, 65)), "D")
            when += pd.Timedelta(int(rng.integers(360, 1320)), "min")
            rows.append((inv.invoice_id, when, inv.currency, amount * (2 if rng.random() < 0.012 else 1)))
    rows += [(None, START + pd.Timedelta(1211 * k, "h"), "EUR", 750.0 * k) for k in range(1, 7)]
    out = pd.DataFrame(rows, columns=["invoice_id", "paid_at", "currency", "amount"])
    out = out.astype({"invoice_id": "Int64"}).sort_values("paid_at", kind="stable")
    out.insert(0, "payment_id", [f"P{i:05}" for i in range(1, len(out) + 1)])
    out["method"] = rng.choice(["Transfer", "TRANSFER", "transfer ", "Card", "Cheque", "cheque"], len(out))
    return pd.concat([out, out.iloc[300:312]])


def _payroll(rng: np.random.Generator, employees: pd.DataFrame) -> pd.DataFrame:
    """One row per employee and month, in euros. Three leavers stay on too long and number 777 is unknown."""
    rows = [(777, month, 4100.0, None) for month in MONTHS[6:]]
    for emp in employees.itertuples():
        number = int(emp.employee_id[1:])
        last = 12 if pd.isna(emp.leave_date) else emp.leave_date.month + (2 if number % 27 == 0 else 0)
        for month in MONTHS[:last]:
            overtime = round(rng.uniform(40, 900), 2) if rng.random() < 0.3 else None
            rows.append((number, month, round(emp.salary / 12, 2), overtime))
    out = pd.DataFrame(rows, columns=["emp_no", "period", "base_pay", "overtime"])
    gross = out["base_pay"] + out["overtime"].fillna(0)
    out["tax"] = (gross * np.where(gross > 6000, 0.36, 0.24)).round(2)
    out["net_pay"] = (gross - out["tax"]).round(2)
    return out.sort_values(["period", "emp_no"])


def _expenses(rng: np.random.Generator, n: int = 600) -> pd.DataFrame:
    """Claims in euros as typed into a form: day-first dates, amounts with commas, loose ids and labels."""
    forms = rng.choice(["E{:03}", "e{:03}", "E{:03} "], n, p=[0.84, 0.1, 0.06])
    labels = ["Travel", "travel", "Meals", "meals ", "Hotel", "Hotels", "Training", None]
    return pd.DataFrame(
        {
            "claim_id": np.arange(7001, 7001 + n),
            "employee_id": [form.format(i) for form, i in zip(forms, rng.integers(2, 83, n), strict=True)],
            "spent_on": (START + _days(rng.integers(0, 366, n))).strftime("%d/%m/%Y"),
            "category": rng.choice(labels, n),
            "amount": [f"{x:,.2f}" for x in rng.lognormal(5.2, 1.1, n)],
            "receipt": rng.choice(["Y", "yes", "N", "no", None], n, p=[0.66, 0.16, 0.08, 0.05, 0.05]),
        }
    )


def make(folder: Path) -> dict[str, object]:
    """Return nine inputs by name: seven DataFrames and the paths of two CSV files written to folder."""
    rng = np.random.default_rng(2024)
    employees = _employees(rng)
    invoices = _invoices(rng)
    names = "Finance Legal People Plant Warehouse Quality Sales Marketing Software Support Research Archive"
    divisions = ["Corporate"] * 3 + ["Operations"] * 3 + ["Commercial"] * 2 + ["Technology"] * 4
    budgets = [(int(c), q, int(rng.integers(40, 95)) * 1000) for c in CENTRES for q in range(1, 5)]
    levels = {"USD": 0.92, "GBP": 1.18, "SEK": 0.088}
    rates = [(m, c, round(x * rng.uniform(0.96, 1.04), 4)) for m in MONTHS for c, x in levels.items()]
    tables: dict[str, object] = {
        "vendors": _vendors(rng, employees),
        "invoices": invoices,
        "employees": employees,
        "cost_centres": pd.DataFrame({"cost_centre": CENTRES, "name": names.split(), "division": divisions}),
        "budgets": pd.DataFrame(budgets, columns=["cc_code", "quarter", "budget_eur"]),
        "fx_rates": pd.DataFrame(rates, columns=["month", "currency", "eur_per_unit"]),
    }
    files = {"payments": _payments(rng, invoices), "payroll": _payroll(rng, employees)}
    tables["expenses"] = _expenses(rng)
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in files.items():
        path = folder / f"{name}.csv"
        frame.to_csv(path, index=False)
        tables[name] = path
    return tables
