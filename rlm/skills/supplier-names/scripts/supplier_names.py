"""Merges variants of a name. A doubtful pair is listed, not merged: a false merge is worse than a miss."""

import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from rlm.skills import column_of, require_numbers

_SAME_FORMS = {
    "ltd": ("limited",),
    "plc": ("public limited company",),
    "llp": ("limited liability partnership",),
    "llc": ("limited liability company",),
    "inc": ("incorporated",),
    "corp": ("corporation",),
    "co": ("company", "and co", "and company"),
    "pty": ("proprietary",),
    "pvt": ("private",),
}
_OTHER_FORMS = "ab ag as bv cic gmbh kg lp nv oy pte sa sarl sas se sl spa srl"
_FORMS = {form: form for form in [*_SAME_FORMS, *_OTHER_FORMS.split()]} | {
    spelling: form for form, spellings in _SAME_FORMS.items() for spelling in spellings
}
# The others may be initials, a place or an ordinary word, as in "Acme SE" and "Acme Spa".
_PLAIN_FORMS = {"ltd", "plc", "llp", "llc", "inc", "corp", "gmbh", "bv", "cic", "sarl", "srl"}
# One slip away from these is a typo. One slip away from a surname or a town is often another one.
_TRADE_WORDS = """
    accountants advertising agency associates association authority brothers builders building business
    catering chemicals cleaning commercial communications community components computer computers
    construction consultancy consultants consulting contractors council department design development
    developments distribution electrical electronics energy engineering engineers enterprises environmental
    equipment facilities financial foundation freight furniture global healthcare holdings hospital housing
    industrial industries institute insurance international investments laboratories logistics maintenance
    management manufacturing marketing materials medical national network packaging partners partnership
    pharmaceuticals plumbing products properties property recruitment research resources scientific security
    services software solicitors solutions stationery suppliers supplies systems technologies technology
    telecommunications trading training transport university utilities wholesale
"""
_KNOWN = frozenset(_TRADE_WORDS.split())
_DIRECTION = re.compile(r"(north|south)?(east|west)?(ern)?|central|upper|lower")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "'": "", "’": ""})
_SHORT = 3

Pairs = Iterable[Sequence[str]]


class _Name(NamedTuple):
    """What is left of a name when case, accents and punctuation are set aside."""

    words: tuple[str, ...]
    form: tuple[str, ...]
    apart: str = ""
    """A spelling that the caller keeps apart from others with the same words."""


class _Verdict(NamedTuple):
    same: bool
    why: str


def merge(
    ledger: pd.DataFrame, *, name: str, amount: str | None = None, refuse: Pairs = (), force: Pairs = ()
) -> dict[str, Any]:
    """Merges the variants of each name in a column.

    The result has `names` (the merged name of each row), `merges`, `near_misses` and `summary`.
    """
    column = column_of(ledger, name)
    if pd.api.types.is_numeric_dtype(column) and column.notna().any():
        raise TypeError(f"{name!r} holds numbers, not names.")
    texts = column.astype(object).astype("str")
    rows = Counter(text for text in texts.dropna().tolist() if text.strip())
    refused, forced = _checked("refuse", refuse, rows), _checked("force", force, rows)
    names = {text: _parsed(text) for text in rows}
    for first in [first for first, second in refused if names[first] == names[second]]:
        names[first] = names[first]._replace(apart=first)
    spellings = defaultdict(list)
    for text in sorted(rows, key=lambda text: (-rows[text], text != text.strip(), text)):
        spellings[names[text]].append(text)
    verdicts = _verdicts(list(spellings), {(names[first], names[second]) for first, second in refused})
    heads = _heads({name: sum(rows[text] for text in group) for name, group in spellings.items()}, verdicts)
    unforced = {text: spellings[heads[names[text]]][0] for text in rows}
    merged = _forced(unforced, forced, refused)

    def why(text: str) -> str:
        own, head = names[text], heads[names[text]]
        if merged[text] != unforced[text]:
            return "forced"
        return _written_differently(text, merged[text]) if own == head else verdicts[own][head].why

    money = {} if amount is None else _money(texts, column_of(ledger, amount))
    members = Counter(merged.values())
    merges = pd.DataFrame(
        [
            (text, to, "kept" if text == to else why(text), _score(names[text], names[to]), rows[text])
            for to, _, text in sorted(
                (to, text != to, text) for text, to in merged.items() if members[to] > 1
            )
        ],
        columns=["variant", "merged_name", "why", "score", "rows"],
    )
    near = _near_misses(verdicts, {name: merged[group[0]] for name, group in spellings.items()})
    summary = {
        "names_before": len(rows),
        "names_after": len(members),
        "rows_renamed": sum(rows[text] for text, to in merged.items() if text != to),
        "near_misses": len(near),
        "rows_without_name": len(ledger) - rows.total(),
    }
    if amount is not None:
        merges["amount"] = merges["variant"].map(money).astype(float)
        summary["rows_without_amount"] = int(ledger[amount].isna().sum())
    if summary["rows_without_name"]:
        print(f"{summary['rows_without_name']:,} rows have no name, and are left as they are.")
    renamed = pd.Series([merged.get(text, text) for text in texts.tolist()], ledger.index, "str", name)
    return {"names": renamed, "merges": merges, "near_misses": near, "summary": summary}


def _money(texts: pd.Series, amounts: pd.Series) -> dict[str, float]:
    require_numbers(amounts)
    paid = defaultdict(list)
    for text, value in zip(texts.tolist(), pd.to_numeric(amounts).astype(float).tolist(), strict=True):
        if not math.isnan(value):
            paid[text].append(value)
    return {text: round(math.fsum(values), 4) for text, values in paid.items()}


def _checked(option: str, pairs: Pairs, present: Counter[str]) -> list[tuple[str, str]]:
    checked = []
    for pair in pairs:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise ValueError(f"{option} takes pairs of two different names, as [('A', 'B')], not {pair!r}.")
        if absent := [text for text in pair if text not in present]:
            raise ValueError(f"{option} names {absent[0]!r}, which no row has. Give the exact spelling.")
        checked.append((pair[0], pair[1]))
    return sorted(checked)


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKD", text).casefold().replace("&", " and ").replace(" + ", " and ")
    # Marks on other scripts than the Latin one tell letters apart.
    text = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", text).translate(_LETTERS)
    text = "".join(
        " " if unicodedata.category(character)[0] in "PZC" and character != "#" else character
        for character in text
    )
    words: list[str] = []
    for initials, run in itertools.groupby(re.findall(r"\d+|[^\s\d]+", text), _is_initial):
        parts = list(run)
        words += ["".join(parts)] if initials else parts
    return words


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isalpha()


def _parsed(text: str) -> _Name:
    words, form = _words(text), set()
    if words[:1] == ["the"] and words[1:]:
        del words[0]
    while count := next((n for n in (3, 2, 1) if n < len(words) and " ".join(words[-n:]) in _FORMS), 0):
        form.add(_FORMS[" ".join(words[-count:])])
        del words[-count:]
    return _Name(tuple(words) or (text,), tuple(sorted(form)))


def _written_differently(first: str, second: str) -> str:
    if first.casefold().split() == second.casefold().split():
        return "case or spaces"
    return (
        "punctuation, accents or &" if _words(first) == _words(second) else "legal form or 'the' as written"
    )


def _score(first: _Name, second: _Name) -> int:
    return round(
        fuzz.token_sort_ratio(" ".join(first.words + first.form), " ".join(second.words + second.form))
    )


def _candidates(names: list[_Name]) -> Iterator[tuple[_Name, _Name]]:
    """The pairs of names with the same letters, or the same words but for one.

    They are looked up, not compared.
    """
    by_letters, by_words = defaultdict(list), defaultdict(list)
    for name in names:
        by_letters["".join(name.words)].append(name)
        by_words[tuple(sorted(name.words))].append(name)
    for same in itertools.chain(by_letters.values(), by_words.values()):
        yield from itertools.combinations(same, 2)
    odd_words = defaultdict(set)
    for words in by_words:
        for at, word in enumerate(words):
            odd_words[words[:at] + words[at + 1 :]].add(word)
    for rest, odd in odd_words.items():
        if len(odd) > 1 or rest in by_words:
            having = {word: by_words[tuple(sorted((*rest, word)))] for word in odd}
            yield from itertools.product(by_words.get(rest, ()), itertools.chain(*having.values()))
            for first, second in _close_words(sorted(odd)):
                yield from itertools.product(having[first], having[second])


def _close_words(words: list[str]) -> Iterator[tuple[str, str]]:
    """The pairs of words that are spelt nearly alike.

    In a series, such as branch numbers or initials, each is paired only with the next.
    """
    yield from itertools.pairwise(word for word in words if word.isdigit())
    yield from itertools.combinations(filter(_DIRECTION.fullmatch, words), 2)
    words = [word for word in words if not word.isdigit()]
    yield from (pair for pair in itertools.pairwise(words) if fuzz.ratio(*pair) >= 80)
    shortened = defaultdict(list)
    for word in words:
        for key in {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}:
            shortened[key].append(word)
    for key, alike in shortened.items():
        if len(key) <= _SHORT:
            yield from itertools.pairwise(alike)
        elif len(alike) > 1:
            yield from (pair for pair in itertools.combinations(alike, 2) if OSA.distance(*pair) == 1)


def _verdicts(names: list[_Name], refused: set[tuple[_Name, _Name]]) -> dict[_Name, dict[_Name, _Verdict]]:
    uses = Counter(word for words in {frozenset(name.words) for name in names} for word in words)
    verdicts: dict[_Name, dict[_Name, _Verdict]] = {name: {} for name in names}
    for first, second in map(sorted, _candidates(names)):
        if second not in verdicts[first]:
            verdicts[first][second] = verdicts[second][first] = _compared(first, second, uses)
    for name in (name for name in names if not name.form):
        forms = {near.form for near in verdicts[name] if near.form and _compared_words(name, near, uses).same}
        for second, verdict in verdicts[name].items():
            if len(forms) > 1 and verdict.same and second.form:
                verdicts[name][second] = verdicts[second][name] = _Verdict(False, "fits several legal forms")
    for first, second in refused:
        verdicts[first][second] = verdicts[second][first] = _Verdict(False, "refused")
    return verdicts


def _compared(first: _Name, second: _Name, uses: Counter[str]) -> _Verdict:
    if first.apart or second.apart:
        return _Verdict(False, "refused")
    words = _compared_words(first, second, uses)
    if not words.same or first.form == second.form:
        return words
    if (first.form and second.form) or _PLAIN_FORMS.isdisjoint(first.form + second.form):
        return _Verdict(False, "different legal forms")
    return _Verdict(True, ", ".join(filter(None, [words.why, "legal form left out"])))


def _compared_words(first: _Name, second: _Name, uses: Counter[str]) -> _Verdict:
    if first.words == second.words:
        return _Verdict(True, "")
    ours, theirs = Counter(first.words), Counter(second.words)
    left, right = list((ours - theirs).elements()), list((theirs - ours).elements())
    if not left and not right:
        # "Block A Unit 2" is not "Unit A Block 2", nor "East to West" "West to East".
        marks = [word for word in first.words if word != "and" and _is_mark(word)]
        return _Verdict(len(marks) <= 1 and "to" not in marks, "word order")
    if any(word.isdigit() for word in left + right):
        return _Verdict(False, "different numbers")
    if "".join(first.words) == "".join(second.words):
        return _Verdict(min(map(len, left + right)) >= _SHORT, "spaces between words")
    if len(left) != 1 or len(right) != 1:
        return _Verdict(False, f"extra word: {' '.join(left + right)}")
    in_order = sum(a != b for a, b in zip(first.words, second.words, strict=True)) == 1
    typo = in_order and _is_typo(left[0], right[0], uses)
    return _Verdict(typo, f"{'typo' if typo else 'different words'}: {left[0]} / {right[0]}")


def _is_mark(word: str) -> bool:
    return len(word) < _SHORT or word.isdigit() or bool(_DIRECTION.fullmatch(word))


def _is_typo(first: str, second: str, uses: Counter[str]) -> bool:
    """Whether one word is a slip for the other.

    Only slips that seldom make another real word count: Painting is not Printing, nor Johnson Johnston.
    """
    if OSA.distance(first, second) != 1 or first[0] != second[0] or not (first + second).isascii():
        return False
    length, swapped = max(len(first), len(second)), sorted(first) == sorted(second)
    replaced = len(first) == len(second) and not swapped
    if known := len(_KNOWN & {first, second}):
        other_ending = first.removesuffix("s")[-1] != second.removesuffix("s")[-1] and not swapped
        return known == 1 and (length >= 9 or not (replaced or other_ending))
    if replaced or first[-1] != second[-1] or min(uses[first], uses[second]) > 1:
        return False
    return length >= (7 if swapped else 11)


def _heads(rows: dict[_Name, int], verdicts: dict[_Name, dict[_Name, _Verdict]]) -> dict[_Name, _Name]:
    """The head that each name is merged into.

    A name joins a head that it matches directly, never another variant, so merges make no chains.
    """

    def rank(name: _Name) -> tuple[object, ...]:
        matches = sum(verdict.same for verdict in verdicts[name].values())
        return not name.form, -len(_KNOWN.intersection(name.words)), -matches, -rows[name], name

    heads: dict[_Name, _Name] = {}
    for name in sorted(rows, key=rank):
        near = verdicts[name]
        fitting = [second for second, verdict in near.items() if verdict.same and heads.get(second) == second]
        barred = {heads.get(second) for second, verdict in near.items() if verdict.why == "refused"}
        heads[name] = fitting[0] if len(fitting) == 1 and fitting[0] not in barred else name
    return heads


def _forced(
    merged: dict[str, str], forced: list[tuple[str, str]], refused: list[tuple[str, str]]
) -> dict[str, str]:
    """Applies the merges that the caller asked for.

    The first name of a pair, with its variants, takes the merged name of the second.
    """
    moved: dict[str, str] = {}

    def final(name: str) -> str:
        while name in moved:
            name = moved[name]
        return name

    for first, second in forced:
        if (start := final(merged[first])) != (end := final(merged[second])):
            moved[start] = end
    result = {text: final(name) for text, name in merged.items()}
    for first, second in refused:
        if result[first] == result[second]:
            raise ValueError(f"force would join {first!r} and {second!r}, which refuse keeps apart.")
    return result


def _near_misses(verdicts: dict[_Name, dict[_Name, _Verdict]], merged: dict[_Name, str]) -> pd.DataFrame:
    """One row for each pair of merged names, the most alike first."""
    found = sorted(
        (-_score(first, second), merged[first], merged[second], verdict.same, verdict.why)
        for first, near in verdicts.items()
        for second, verdict in near.items()
        if merged[first] < merged[second]
    )
    listed = [
        (first, second, f"{why}, but it also fits another name" if same else why, -score)
        for score, first, second, same, why in found
    ]
    table = pd.DataFrame(listed, columns=["name", "other", "why", "score"])
    return table.drop_duplicates(["name", "other"], ignore_index=True)
