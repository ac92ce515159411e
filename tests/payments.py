"""Small tables with one of each flaw that the row checks look for, and a session that holds them."""

import contextlib

import pandas as pd

from rlm import Agent
from rlm.errors import RLMError
from rlm.testing import ScriptedModel, step

PAY = """\
Payments, March

id,payee,gross,status,team,paid_at
1,A,100.60,paid,red,2024-03-01 09:00
2,A,200.70,Paid,blue,2024-03-15 10:00
3,B,300.80,paid,,2024-03-31 00:00
4,C,400.90,open,red,2024-03-31 16:30
5,C,50.00,open,blue,2024-04-02 11:00
6,D,-25.00,void,red,2024-04-03 12:00
Total,,1028.00,,,
"""
SITES = "payee,site,rent\nA,north,10\nA,south,20\nB,north,30\nC,east,40\nE,west,50\n"


def tables(folder):
    (folder / "pay.csv").write_text(PAY)
    (folder / "sites.csv").write_text(SITES)
    return {
        "pay": folder / "pay.csv",
        "sites": folder / "sites.csv",
        "payees": pd.DataFrame(
            {"payee": list("ABCD"), "budget": [1000, 2000, 3000, 4000], "rate": [1.5, 2, 1, 3]}
        ),
        "typed": pd.DataFrame(
            {
                "payee": ["a", "B ", "C", None],
                "code": ["001", "002", "3", "4"],
                "amount": ["9", "1,200.50", "100", ""],
                "day": ["02/01/2024", "15/01/2024", "01/02/2024", "20/12/2023"],
            }
        ),
    }


class Bench:
    """Runs each program as a question of one session, on fresh copies of the inputs."""

    def __init__(self, session, model, queue, names):
        self.session, self.model, self._queue = session, model, queue
        self._reset = "\n".join(f"{name} = inputs.{name}" for name in names)

    def run(self, *codes, **options):
        """An answer that is sent back stands, since there is no further reply."""
        self._queue[:] = map(step, [self._reset, *codes])
        result = self.session.run("Audit.", **options)
        assert result.answered, [taken.error for taken in result.steps]
        return result


@contextlib.contextmanager
def bench(folder, **options):
    queue, inputs = [], tables(folder)

    def reply(messages):
        if not queue:
            raise RLMError("The script has ended.")
        return queue.pop(0)

    model, checkpoints = ScriptedModel(reply), ScriptedModel(lambda messages: "Earlier audits.")
    with Agent(model, sub_model=checkpoints, **options).session(inputs=inputs) as session:
        yield Bench(session, model, queue, inputs)


def concerns(result):
    return [flow.concern for flow in result.row_flow if flow.concern]


def unchecked(result):
    return [flow.operation for flow in result.row_flow if not flow.checked]
