"""Sessions of several questions with failed steps and refused answers, and what plain Python gives."""

import decimal
import io
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

MAY = "vendor,amount\nAcme,10.25\nBolt,20.5\nCord,7.125\nAcme,3\n"
JUNE = "vendor,amount\nDune,-500\nAcme,30.25\nBolt,\nDune,900.5\nAcme,30.25\nEcho,4.125\n"
START = [
    "import decimal, random",
    "random.seed(1)",
    "np.random.seed(1)",
    "rows = ledger",
    "total, seen, rates = 0, [], {'all': 1}",
    "alias = seen",
    "open('factor', 'w').write('1')",
    "def tidy(table):\n    table.drop(table.index[table.amount > 800], inplace=True)",
    "def bump():\n    global total\n    total += len(rows)",
]
WORK = [
    # These change nothing in May.
    "rows = rows[rows.amount > 0]",
    "rows = rows.dropna()",
    "rows = rows.drop_duplicates()",
    "rows.loc[rows.amount < 0, 'amount'] = 0",
    "rows.fillna({'amount': 1}, inplace=True)",
    "tidy(rows)",
    "ledger = ledger[ledger.amount.abs() < 400]",
    "for value in rows.amount:\n    if value < 0:\n        alias.append(value)",
    "if rows.amount.isna().any():\n    rates['all'] += 1",
    # These do.
    "rows = rows.assign(amount=rows.amount * 2)",
    "rows = ledger.copy()",
    "total = total + rows.amount.sum()",
    "total += 1; seen.append(total)",
    "bump()",
    "seen.append(random.random())",
    "random.seed(len(seen))",
    "np.random.seed(len(rows))",
    "decimal.getcontext().rounding = decimal.ROUND_HALF_UP",
    "decimal.getcontext().rounding = decimal.ROUND_DOWN",
    "open('factor', 'w').write(str(len(rows)))",
    # These only look. The second fails in June.
    "print(rows.shape)",
    "print(inputs.ledger.set_index('vendor').amount['Cord'])",
]
FAILING = [
    "1 / 0",
    "rows.nothing",
    "total = inputs.ledger.set_index('vendor').amount['Echo']",  # It fails in May alone.
    "def broken():\n    raise ValueError\nbroken()",
]
ANSWER = (
    "[rows.amount.sum(), len(rows), len(ledger), total, seen, rates['all'], int(open('factor').read()),"
    " str(decimal.Decimal('5.25').quantize(decimal.Decimal('0.1'))), random.random(), np.random.rand()]"
)


@dataclass
class Question:
    steps: list[str]
    completed: list[str]
    """The statements of those steps that complete in May."""


def generated(seed):
    chance, questions = random.Random(seed), []
    for _ in range(chance.randint(1, 3)):
        steps, completed = ([], []) if questions else (["\n".join(START)], list(START))
        endings = [
            *chance.choices(["ok", "failed", "wrong type", "sent back"], k=chance.randint(0, 3)),
            "answer",
        ]
        for ending in endings:
            done, never = (
                chance.choices(WORK, k=chance.randint(1, 3)),
                chance.choices(WORK, k=chance.randint(0, 2)),
            )
            last = {
                "ok": [],
                "failed": [chance.choice(FAILING), *never],
                "wrong type": ["final(random.random())", *never],
                "sent back": ["final(['no', random.random()])", *never],
                "answer": [f"final({ANSWER})", *never],
            }[ending]
            steps.append("\n".join([*done, *last]))
            completed += [*done, *(code for code in last[:1] if code.startswith("final"))]
        questions.append(Question(steps, completed))
    return questions


def plainly(questions, csv):
    """The last answer, as an interpreter gives it from the statements that had completed."""

    class Inputs:
        ledger = property(lambda _: pd.read_csv(io.StringIO(csv)))

    answers, states = [], (random.getstate(), np.random.get_state())
    names = {"pd": pd, "np": np, "inputs": Inputs(), "ledger": Inputs().ledger, "final": answers.append}
    with decimal.localcontext(decimal.DefaultContext):
        for code in (
            code for question in questions for code in question.completed if not code.startswith("print")
        ):
            exec(code, names)
    random.setstate(states[0])
    np.random.set_state(states[1])
    Path("factor").unlink()
    return answers[-1]
