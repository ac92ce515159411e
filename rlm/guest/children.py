"""`rlm_query`. Values go to the child as pickles that the host relays without opening them."""

from collections.abc import Mapping
from dataclasses import astuple
from types import CodeType
from typing import Any

from contextfields import ContextField, load, summarize
from contextfields.identity.fingerprint import fingerprint
from contextfields.loaded import Loaded
from contextfields.support.kinds import is_relation, lazy_kind
from contextfields.support.shape import shape
from contextfields.values import portable
from contextfields.values.table_set import so_far
from rlm.migrations import child_calls
from rlm.schema.contracts import Mismatch, contract_for
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs, Namer
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import host, service


def rlm_query(task: str, inputs: Mapping[str, Any] | None = None, output: Any = None) -> Any:
    if not isinstance(inputs, Mapping | None):
        raise TypeError('rlm_query takes inputs by name, such as inputs={"rows": frame}.')
    guest, contract = service.current(), contract_for(output)
    terms = host.call("_child_terms")
    loaded = {name: load(value) for name, value in (inputs or {}).items()}
    fields = {} if terms["samples"] else dict.fromkeys(loaded, ContextField(samples=False))
    summary = summarize(loaded, fields, budget=terms["budget"])
    (guest.folders.state / "outbox").mkdir(exist_ok=True)
    outbox = Blobs(guest.folders.state / "outbox", guest.folders.inputs)  # An unchanged input is not copied.
    sent, identities = {}, {}
    for name, given in loaded.items():
        packed, identities[name] = pack_input(given, guest.blobs.namer())
        sent[name] = {"parcel": packed.write(outbox), "shape": shape(given.value)}
    if child_calls.is_earlier(terms):
        identity = child_calls.earlier_identity(inputs or {}, terms, guest.blobs.namer())
    else:
        identity = [identities]
    known_by = [task, *identity, contract.schema]
    reply = host.call("rlm_query", task, sent, summary, contract.schema, known_by=known_by)
    if reply["uncertain"]:
        print(f"The child agent is uncertain of its answer: {reply['uncertain']}")
    try:
        return contract.check(reply["value"]).value
    except Mismatch as error:
        raise HostCallError(f"The child agent's answer does not fit the type: {error}") from None


def pack_input(loaded: Loaded, namer: Namer) -> tuple[pickles.Packed, object]:
    """An input's pickle, and what stands for the input in the key of the call.

    That is its fingerprint. But a fingerprint sees only the names in a function or a lazy value, so an input
    that holds one is known by its pickle, which has the code, the query or the path.
    """
    value = so_far(loaded.value)
    held: list[object] = list(value.values()) if type(value) is dict else [value]
    packed = pickles.pack(portable.pack(loaded), namer, visit=held.extend)
    return packed, packed.parcel if any(map(_is_code_or_lazy, held)) else astuple(fingerprint(loaded))


def _is_code_or_lazy(value: object) -> bool:
    is_lazy = is_relation(value) or lazy_kind(value) in ("corpus", "database", "live database")
    return is_lazy or isinstance(value, CodeType)
