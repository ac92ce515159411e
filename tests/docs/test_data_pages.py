"""The pages on loading data print what they show."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import ROOT, require_module

SPEND = "Date,Supplier,Amount\n"
FILES = {
    "client/refunds.csv": "",
    "client/spend-2025-01.csv": f"{SPEND}2025-01-10,Acme,100.00\n2025-01-22,Bolt,40.50\n",
    "client/spend-2025-02.csv": f"{SPEND}2025-02-07,Acme,75.25\n",
    "client/suppliers.csv": "Supplier,Town\nAcme,Leeds\nBolt,Hull\n",
    "offices/london.csv": "Date,Amount\n2025-01-10,100.00\n",
    "offices/paris.csv": "Date,Amount\n2025-01-11,80.00\n",
    "contracts/acme.txt": "Terms\nPayment is due within 30 days.\n",
    "contracts/bolt.txt": "Payment is due within 45 days.\n",
}


@pytest.fixture(autouse=True)
def _beside_the_files_that_the_pages_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples" / "payments.csv", tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    with closing(sqlite3.connect("books.db")) as books:
        books.execute(
            "CREATE TABLE invoices (id integer PRIMARY KEY, supplier text, amount numeric, status text)"
        )


def guide(name):
    return (ROOT / "docs" / "guides" / name).read_text()


def assert_snippets_print_what_follows_them(name, capsys):
    pairs = re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", guide(name), re.DOTALL)
    assert any(shown for _, shown in pairs)
    variables = {}
    for code, shown in pairs:
        exec(code, variables)
        assert capsys.readouterr().out == shown


@pytest.mark.parametrize("name", ["data.md", "decimals.md", "row-checks.md"])
def test_each_snippet_prints_what_follows_it(name, capsys):
    assert_snippets_print_what_follows_them(name, capsys)


def test_each_snippet_on_documents_prints_what_follows_it(capsys):
    from tests.documents import NAMES, payments, pdf_of_tables

    Path("statement.pdf").write_bytes(pdf_of_tables([NAMES, *payments(60)]))
    assert_snippets_print_what_follows_them("folders.md", capsys)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["data.md", "folders.md", "databases.md"])
def test_each_command_prints_what_follows_it(name):
    if name == "databases.md":
        require_module("sqlalchemy")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    console = "".join(re.findall(r"```console\n(.*?)```", guide(name), re.DOTALL))
    assert console
    for exchange in re.split(r"(?m)^\$ ", console)[1:]:
        command, _, shown = exchange.partition("\n")
        printed = subprocess.run(["bash", "-c", command], env=env, capture_output=True, text=True).stdout
        pattern = ".*".join(map(re.escape, shown.split("…\n")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"
