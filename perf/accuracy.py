"""Scores a model on exact answers, as an agent and with the table pasted into its prompt.

python -m perf.accuracy --model M --questions FILE
python -m perf.accuracy --model M --generated 100

FILE is JSON Lines with `id`, `question`, `file` (a table, relative to FILE), `answer` (names to values)
and optionally `constraints`. A question is right only if every value is, to the decimal
places of the published one. --generated asks eight questions about a ledger of that many rows.
"""

import argparse
import asyncio
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from pydantic import create_model

from examples.grounded_audit import make_ledger
from rlm import Agent, Limits, Model
from rlm.context.sizes import bound
from rlm.models.connect import connect
from rlm.models.protocol import ContextOverflow, Message, ModelError


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    table: Path
    answer: Mapping[str, str]


@dataclass(frozen=True)
class Attempt:
    id: str
    way: str
    outcome: str
    """right, wrong, no answer, or too large."""
    given: Any = None
    steps: int = 0
    tokens: int = 0
    dollars: float | None = 0.0
    session_id: str = ""


def published(path: Path) -> Iterator[Question]:
    for record in map(json.loads, filter(str.strip, path.read_text().splitlines())):
        text = " ".join(record[part] for part in ("question", "constraints") if record.get(part))
        yield Question(record["id"], text, path.parent / record["file"], record["answer"])


def generated(rows: int, folder: Path) -> Iterator[Question]:
    ledger = make_ledger(rows, seed=rows)
    ledger.to_csv(table := folder / "ledger.csv", index=False)
    amount, atlas = ledger["amount"], ledger["project"] == "Atlas"
    asked = {
        "What is the total amount of all payments?": f"{amount.sum():.2f}",
        "What is the total amount of the payments for project Atlas?": f"{amount[atlas].sum():.2f}",
        "How many payments are over 5000?": (amount > 5000).sum(),
        "How many payments for project Atlas went to vendor V-03?": (
            atlas & (ledger["vendor"] == "V-03")
        ).sum(),
        "What is the id of the largest payment?": ledger["id"][amount.idxmax()],
        "Which vendor was paid the most in total?": amount.groupby(ledger["vendor"]).sum().idxmax(),
        "What is the total amount paid in March 2025?": f"{amount[ledger['date'].dt.month == 3].sum():.2f}",
        "On how many different dates was a payment made?": ledger["date"].nunique(),
    }
    for number, (text, answer) in enumerate(asked.items(), 1):
        yield Question(f"generated-{number}", text, table, {"answer": str(answer)})


def as_number(text: object) -> Decimal | None:
    try:
        number = Decimal(str(text).replace(",", ""))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def grade(given: Mapping[str, object], question: Question) -> str:
    def matches(value: object, expected: str) -> bool:
        if (wanted := as_number(expected)) is None or (number := as_number(value)) is None:
            return str(value).strip().casefold() == expected.strip().casefold()
        places = -int(wanted.as_tuple().exponent)
        return f"{number:.{max(places, 2)}f}" == f"{wanted:.{max(places, 2)}f}"

    return (
        "right"
        if all(matches(given.get(name), value) for name, value in question.answer.items())
        else "wrong"
    )


def as_agent(model: Model, question: Question, steps: int) -> Attempt:
    """The declared type gives the names and kinds of the values, as a caller's would."""
    kinds: dict[str, Any] = {
        name: str if as_number(value) is None else float for name, value in question.answer.items()
    }
    single = next(iter(kinds)) if len(kinds) == 1 else None
    agent = Agent(
        model, output=kinds[single] if single else create_model("Answer", **kinds), limits=Limits(steps=steps)
    )
    result = agent.run(question.text, {"table": question.table})
    given = ({single: result.output} if single else dict(result.output)) if result.answered else None
    spent = (len(result.steps), result.usage.tokens, result.usage.dollars, result.session_id)
    return Attempt(question.id, "agent", grade(given, question) if given else "no answer", given, *spent)


async def pasted(spec: Model, question: Question) -> Attempt:
    form = json.dumps(dict.fromkeys(question.answer, "..."))
    table = question.table.read_text(errors="replace")
    text = f"{table}\n\n{question.text}\nReply with only this JSON, filled in: {form}"
    model = connect(spec)
    try:
        if bound(await model.open(), None).tokens < model.count_tokens(text):
            raise ContextOverflow
        reply = await model.complete([Message("user", text)])
    except ModelError as error:
        return Attempt(
            question.id, "pasted", "too large" if isinstance(error, ContextOverflow) else "no answer"
        )
    finally:
        await model.close()
    spent = (1, reply.input_tokens + reply.output_tokens, reply.dollars)
    try:
        given = json.JSONDecoder().raw_decode(reply.text, reply.text.index("{"))[0]
    except ValueError:
        if len(question.answer) > 1:
            return Attempt(question.id, "pasted", "no answer", reply.text, *spent)
        given = dict.fromkeys(question.answer, reply.text)
    return Attempt(question.id, "pasted", grade(given, question), given, *spent)


def report(attempts: list[Attempt]) -> None:
    outcomes = ("right", "wrong", "no answer", "too large")
    print(
        f"| Way | {' | '.join(map(str.capitalize, outcomes))} | Steps | Tokens | Cost |\n" + "|---" * 8 + "|"
    )
    for way in dict.fromkeys(attempt.way for attempt in attempts):
        own = [attempt for attempt in attempts if attempt.way == way]
        counts = " | ".join(str(sum(attempt.outcome == outcome for attempt in own)) for outcome in outcomes)
        prices = [attempt.dollars for attempt in own]
        cost = "unknown" if None in prices else f"${sum(filter(None, prices)):.4f}"
        print(f"| {way} | {counts} | {sum(a.steps for a in own)} | {sum(a.tokens for a in own):,} | {cost} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", required=True)
    parser.add_argument("--api-base")
    parser.add_argument("--questions", type=Path, metavar="FILE")
    parser.add_argument("--generated", type=int, metavar="ROWS")
    parser.add_argument("--steps", type=int, default=10, help="for each question")
    parser.add_argument("--only", choices=["agent", "pasted"])
    args = parser.parse_args()
    if (args.questions is None) == (args.generated is None):
        parser.error("give --questions or --generated")
    model, attempts = Model(args.model, api_base=args.api_base), []
    with tempfile.TemporaryDirectory() as folder:
        questions = list(
            published(args.questions) if args.questions else generated(args.generated, Path(folder))
        )
        for way in [args.only] if args.only else ["agent", "pasted"]:
            for question in questions:
                attempts.append(
                    as_agent(model, question, args.steps)
                    if way == "agent"
                    else asyncio.run(pasted(model, question))
                )
                print(
                    json.dumps({**asdict(attempts[-1]), "expected": question.answer}),
                    file=sys.stderr,
                    flush=True,
                )
    report(attempts)


if __name__ == "__main__":
    main()
