"""What `rerun` costs beside `verify`, and a database's rows beside `pd.read_sql`.

    python -m perf.reruns [--rows N] [--repeats N]

Each figure is the best of its runs. The database is a PostgreSQL on loopback, which this starts.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
import sqlalchemy

from examples.grounded_audit import make_ledger
from perf.measuring import best, judge, scratch_store
from rlm import Agent, Database
from rlm.evidence import rerun, verify
from rlm.testing import ScriptedModel, step
from tests.postgres import postgres

AUDIT = [
    "large = ledger[ledger.amount > 5000]\ncheck('Ids are unique', large.id.is_unique)",
    "totals = large.groupby('vendor').amount.sum().round(2)\nsave(totals.reset_index(), 'totals.csv')",
    "final(totals.to_dict())",
]
TABLE = """
    CREATE TABLE payments AS SELECT n AS id, 'V-' || n % 5000 AS vendor,
        (n % 90000 / 100.0)::numeric(12, 2) AS amount, timestamptz '2025-01-01' + n * interval '10 s' AS paid,
        n % 7 = 0 AS is_late FROM generate_series(1, {}) n"""


def rerunning(folder: Path, rows: int, repeats: int) -> bool:
    for seed, name in enumerate(("may.csv", "june.csv")):
        make_ledger(rows, seed=seed).to_csv(folder / name, index=False)
    may = Agent(ScriptedModel([*map(step, AUDIT)])).run("Totals?", {"ledger": folder / "may.csv"}).session_id
    anew, again = best(
        repeats, lambda: rerun(may, {"ledger": folder / "june.csv"}).answered, lambda: verify(may)
    )
    print(f"rerun {anew:.2f} s, verify {again:.2f} s")
    return judge("rerun against verify", anew / again, 1.2)


def reading(rows: int, repeats: int) -> bool:
    with postgres() as server:
        server.execute(TABLE.format(rows))
        engine = sqlalchemy.create_engine(server.reader.replace("postgresql", "postgresql+psycopg", 1))
        model = ScriptedModel(lambda _: step("final(len(erp['payments']))"))
        with Agent(model).session({"erp": Database(server.reader)}) as session:
            ours, theirs = best(
                repeats,
                lambda: session.run("How many?").output == rows,
                lambda: len(pd.read_sql("SELECT * FROM payments", engine)) == rows,
            )
        engine.dispose()
    print(f"into the kernel {ours:.2f} s, read_sql {theirs:.2f} s")
    return judge("A table from PostgreSQL against read_sql", ours / theirs, 1.2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with scratch_store() as scratch:
        met = [rerunning(Path(scratch), args.rows, args.repeats), reading(args.rows, args.repeats)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
