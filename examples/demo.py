"""`make demo`: put one question about a generated ledger to a real model, and show the truth beside it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from grounded_audit import make_ledger, truth

QUESTION = "What is the total amount of the payments for project Atlas?"


def main() -> int:
    ledger = make_ledger(100_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ledger.csv")
        ledger.to_csv(path, index=False)
        print(f'$ rlm run "{QUESTION}" ledger.csv', flush=True)
        command = [sys.executable, "-m", "rlm", "run", QUESTION, str(path), "--steps", "6", "--json"]
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if not finished.stdout:
        return finished.returncode

    result, expected = json.loads(finished.stdout), truth(ledger).total
    answer = result["output"]
    is_number = isinstance(answer, int | float)
    print(f"\nmodel's answer: {f'{answer:,.2f}' if is_number else answer}\ntrue answer:    {expected:,}")
    print("They match." if is_number and f"{answer:.2f}" == str(expected) else "They differ.")
    return int(result["status"] == "failed")


if __name__ == "__main__":
    sys.exit(main())
