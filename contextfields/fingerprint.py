"""Hashes of an input's layout and content."""

import pickle
from dataclasses import dataclass

import xxhash

from contextfields.loaded import Loaded


@dataclass(frozen=True)
class Fingerprint:
    schema: str
    content: str


def fingerprint(loaded: Loaded) -> Fingerprint:
    kind = type(loaded.value).__name__.encode()
    return Fingerprint(xxhash.xxh3_128_hexdigest(kind), xxhash.xxh3_128_hexdigest(pickle.dumps(loaded.value)))
