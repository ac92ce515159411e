"""Fixed replies in place of a model, so that the manual's commands give everyone the same output."""

from rlm import Agent
from rlm.testing import ScriptedModel, step

PLAN = "1. Find the invoices that were paid twice. 2. Save them as paid_twice.csv."
FIND = step("""
    paid = payments[payments["Amount"] > 0].copy()
    paid["Supplier"] = paid["Supplier"].str.title()
    again = paid[paid.duplicated(["Supplier", "Invoice", "Amount"])]
    print(again.join(source(payments)["line"]))
""")
ANSWER = step("""
    check("Each repeat has an original", again["Invoice"].isin(paid.drop(again.index)["Invoice"]).all())
    save(again, "paid_twice.csv")
    final(again["Amount"].sum())
""")


def replying(*replies):
    """It counts the replies in the prompt, since a resumed run is in another process."""
    return ScriptedModel(lambda messages: replies[sum(message.role == "assistant" for message in messages)])


agent = Agent(replying(FIND, ANSWER))
planner = Agent(replying(PLAN, FIND, ANSWER))
