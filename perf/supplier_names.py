"""How the time to merge suppliers' names grows, and how many planted variants it finds.

python -m perf.supplier_names [--suppliers 10000]
"""

import argparse
import random
import runpy
import string
import sys
import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

from perf.measuring import judge
from rlm.abilities.knowledge.skill_folders import read_library

GROWTH = 10
TARGET_RATIO = 20  # Comparing every pair would give 100.
SYLLABLES = [
    start + vowel + end for start in "bcdfghklmnprstvw" for vowel in "aeiou" for end in ("", "n", "r")
]
TRADES = [
    "Engineering",
    "Services",
    "Supplies",
    "Logistics",
    "Joinery",
    "Bakery",
    "Print & Design",
    "Haulage",
]


def suppliers(count: int, chance: random.Random) -> list[str]:
    """Different suppliers, of which many have a sibling that differs in one small thing."""

    def siblings(stem: str, trade: str) -> Iterator[list[str]]:
        initials = "".join(chance.choices(string.ascii_uppercase, k=2))
        yield [f"{stem} {trade} Ltd"]
        yield [f"{stem} {trade} {side} Ltd" for side in ("North", "South")]
        yield [f"{stem} {trade} {number} Ltd" for number in chance.sample(range(1, 99), 2)]
        yield [f"{initials}{letter} {stem} {trade} Ltd" for letter in "CD"]
        yield [f"{stem} {trade} {form}" for form in ("Ltd", "LLP")]
        yield [f"{stem} {work} Ltd" for work in ("Painting", "Printing")]

    names: dict[str, None] = {}
    while len(names) < count:
        stem = "".join(chance.choices(SYLLABLES, k=3)).title()
        (family,) = chance.choices(list(siblings(stem, chance.choice(TRADES))), [20, 1, 1, 1, 1, 1])
        names |= dict.fromkeys(family)
    return list(names)[:count]


def variant(name: str, chance: random.Random) -> str:
    *words, form = name.split()
    long = chance.choice([word for word in words if len(word) >= 6])
    at = chance.randrange(1, len(long) - 2)
    slip = chance.choice([long[at + 1] + long[at], long[at + 1], "x" + long[at + 1]])
    return chance.choice(
        [
            name.upper(),
            f"{' '.join(words).replace('&', 'and')}, {form}.",
            name.replace("e", "é"),
            name.replace("Ltd", "Limited"),
            " ".join(words),
            " ".join([*words[1:], words[0], form]),
            name.replace(long, long[:at] + slip + long[at + 2 :]),
        ]
    )


def planted(count: int) -> pd.DataFrame:
    """A row for each supplier, and a variant for about a third of them. `supplier` is the truth."""
    chance = random.Random(0)
    truth = {name: name for name in suppliers(count, chance)}
    for name in chance.sample(list(truth), count // 3):
        truth.setdefault(variant(name, chance), name)
    amounts = [round(chance.uniform(1, 9000), 2) for _ in truth]
    return pd.DataFrame({"name": list(truth), "supplier": list(truth.values()), "amount": amounts})


def scored(ledger: pd.DataFrame, report: dict[str, Any]) -> dict[str, int]:
    merged = dict(zip(ledger["name"], report["names"], strict=True))
    near = set(map(frozenset, report["near_misses"][["name", "other"]].to_numpy().tolist()))
    variants = ledger[ledger["name"] != ledger["supplier"]]
    pairs = [frozenset((merged[row.name], merged[row.supplier])) for row in variants.itertuples()]
    return {
        "variants": len(pairs),
        "merged": sum(len(pair) == 1 for pair in pairs),
        "listed": sum(pair in near for pair in pairs),
        "false merges": int((ledger["supplier"].groupby(report["names"]).nunique() - 1).sum()),
        "near misses": len(near),
    }


def measure(count: int) -> tuple[float, int]:
    skill = read_library(["builtin"]).skills["supplier-names"]
    merge = runpy.run_path(str(skill.folder / skill.imports[0]))["merge"]
    ledger, seconds = planted(count), []
    for _ in range(2):
        started = time.process_time()
        report = merge(ledger, name="name", amount="amount")
        seconds.append(time.process_time() - started)
    score = scored(ledger, report)
    counts = ", ".join(f"{what} {number:,}" for what, number in score.items())
    print(f"{count:,} suppliers: {min(seconds):.2f} s of CPU; {counts}")
    return min(seconds), score["false merges"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suppliers", type=int, default=10_000)
    count = parser.parse_args().suppliers
    (small, few), (large, many) = measure(count), measure(count * GROWTH)
    met = [
        judge(f"Time for {GROWTH} times the suppliers", large / small, TARGET_RATIO),
        judge("False merges for each 10,000 suppliers", (few + many) / (count * (GROWTH + 1)) * 10_000, 1),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
