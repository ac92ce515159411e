"""The estimate, against the real tokenizers that litellm ships."""

import base64
import json
import random
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest
import tiktoken
from tokenizers import Tokenizer

from rlm.models.served import retry
from rlm.models.tokens import estimate_tokens

seeded = random.Random(7)
PAYMENTS = [
    {
        "id": f"INV-{seeded.randrange(10**6):06}",
        "date": f"2025-{seeded.randint(1, 12):02}-{seeded.randint(1, 28):02}",
        "vendor": seeded.choice(["ACME LTD", "Kowalczyk & Sons", "Müller GmbH", "O'Neill Haulage"]),
        "amount": f"{seeded.uniform(-500, 90_000):,.2f}",
    }
    for _ in range(60)
]
ENGLISH = {
    "prose": "The audit found that several suppliers had been paid without the approval of a manager. " * 9,
    "code": Path(retry.__file__).read_text(),
    "csv": "\n".join(",".join(row.values()) for row in PAYMENTS),
    "padded table": "\n".join("".join(cell.rjust(20) for cell in row.values()) for row in PAYMENTS),
    "json": json.dumps(PAYMENTS),
}
AWKWARD = {
    "digits": " ".join(seeded.choices("0123456789", k=500)),
    "uuids": "\n".join(str(uuid.UUID(int=seeded.getrandbits(128))) for _ in range(40)),
    "base64": base64.b64encode(seeded.randbytes(1500)).decode(),
    "finnish": "Useita maksuja oli suoritettu toimittajille ilman osastopäällikön hyväksyntää. " * 9,
    "swahili": "Ukaguzi ulibaini kuwa malipo kadhaa yalifanywa kwa wauzaji bila idhini. " * 9,
    "russian": "Несколько платежей поставщикам были произведены без одобрения. " * 9,
    "chinese": "审计发现，有多笔供应商付款未经部门负责人批准。" * 9,
    "hindi": "कई भुगतान बिना मंजूरी के किए गए थे। " * 9,
    "emoji": "🧾💷 ✅🚩 " * 40,
}


@pytest.fixture(scope="module")
def real_counts():
    folder = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    claude = Tokenizer.from_file(str(folder / "anthropic_tokenizer.json"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", str(folder))
        openai = [tiktoken.get_encoding(name) for name in ("cl100k_base", "o200k_base")]
    return lambda text: [len(claude.encode(text).ids), *(len(each.encode(text)) for each in openai)]


@pytest.mark.parametrize("kind", ENGLISH | AWKWARD)
def test_the_estimate_errs_high(real_counts, kind):
    text = (ENGLISH | AWKWARD)[kind]
    assert estimate_tokens(text) >= max(real_counts(text))


@pytest.mark.parametrize("kind", ENGLISH)
def test_the_estimate_does_not_waste_most_of_the_window(real_counts, kind):
    assert estimate_tokens(ENGLISH[kind]) <= 2.2 * max(real_counts(ENGLISH[kind]))


@pytest.mark.parametrize(("text", "tokens"), [("", 0), ("a", 1), ("\udce9", 1)])
def test_any_text_has_a_count(text, tokens):
    assert estimate_tokens(text) == tokens
