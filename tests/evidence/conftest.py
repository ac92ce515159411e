from types import SimpleNamespace

import pytest

from rlm import Agent, tool
from rlm.testing import ScriptedModel, step
from tests.support import Replies

MARKUP = "<script>alert(1)</script> $x$ '''\"\"\" \x1b]0;title\x07"
LEDGER = "vendor,amount\nAcme,1200.50\nBolt,80.25\nAcme,19.25\n<b>Cole</b>,700.00\n"


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    """One run with every kind of step that a re-run must cope with."""
    folder = tmp_path_factory.mktemp("audit")
    (ledger := folder / "ledger.csv").write_text(LEDGER)
    sent = []

    def send(text: str) -> str:
        """Sends a message."""
        sent.append(text)
        return "receipt 17"

    def rate(currency: str) -> float:
        """The exchange rate."""
        return {"EUR": 2.0}[currency]

    steps = [
        "ledger.head()",
        "pd.Series([1]).nonsense",
        "by_vendor = ledger.groupby('vendor').amount.sum()\nby_vendor['Nobody']",
        "print(by_vendor.sum())\nopen('side.txt', 'w').write('3')",
        "try:\n    rate(currency=1, extra=2)\nexcept Exception as error:\n    print(error)\n"
        "fx = await rate('EUR')",
        "kind = llm_query(f'Who is {by_vendor.idxmax()}? {policy}')\n"
        "line = int(source(ledger.head(1)).line.iloc[0])",
        f'text = """a\\\\b\n  {MARKUP[:30]}"""\nreceipt = send(text)\nfinal("not a dict")',
        "import os\nlost = 1\nos._exit(1)",
        "slow = 4\nimport signal; signal.raise_signal(signal.SIGINT)  # As the time limit does.",
        "query = 'select count(*) n from ledger'\nrows = int(sql(query).n[0]) + int(open('side.txt').read())",
        "for _ in range(2):\n"
        "    try:\n"
        "        final({'total': float(by_vendor.sum() * fx), 'kind': kind, 'receipt': receipt,\n"
        "               'rest': [rows, slow, line, len(inputs.ledger), len(history)],\n"
        "               'text': text, 'by': by_vendor})\n"
        "    except BaseException:\n"
        "        fx = 0",
    ]
    agent = Agent(
        ScriptedModel([*map(step, steps)], dollars_per_call=0.002),
        sub_model=ScriptedModel([f"a supplier {MARKUP}"], dollars_per_call=0.001),
        tools=[tool(send, effect=True), rate],
        output=dict,
        protocol="off",
    )
    result = agent.run(f"What was spent? {MARKUP}", {"ledger": ledger, "policy": "Be fair."})
    assert result.status == "completed", result.reason
    assert result.output["total"] == 4000.0
    return SimpleNamespace(id=result.session_id, result=result, ledger=ledger, sent=sent, folder=folder)


@pytest.fixture(scope="module")
def ask():
    """Runs steps as the next question of one session, which spares each test a kernel of its own."""
    replies = Replies()
    with Agent(replies.model, skills="builtin").session() as session:

        def ask(*codes, task="?", **inputs):
            replies.code(*codes)
            return session.run(task, inputs)

        yield ask


@pytest.fixture
def one_cent_more(audit):
    audit.ledger.write_text(LEDGER.replace("80.25", "80.26"))
    yield
    audit.ledger.write_text(LEDGER)
