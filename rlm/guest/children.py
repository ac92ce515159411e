"""`rlm_query`. Values go to the child as pickles that the host relays without opening them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from contextfields import ContextField, load
from contextfields.loaded import Loaded
from contextfields.summary.inputs import input_section
from contextfields.support.shape import shape
from contextfields.values import portable
from contextfields.values.document import Document
from contextfields.values.table_set import TableSet
from rlm.schema.contracts import Mismatch, contract_for
from rlm_kernels import pickles
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import HostCallError
from rlm_kernels.guest import host, service


def rlm_query(task: str, inputs: Mapping[str, Any] | None = None, output: Any = None) -> Any:
    if not isinstance(inputs, Mapping | None):
        raise TypeError('rlm_query takes inputs by name, such as inputs={"rows": frame}.')
    guest, contract = service.current(), contract_for(output)
    terms = host.call("_child_terms")
    given = {
        name: value if terms.get("rows") else _as_released(value) for name, value in (inputs or {}).items()
    }
    # Units serve reruns of the parent. Sent along, they would change the bytes by which a call is known.
    loaded: dict[str, Loaded] = {name: replace(load(value), units={}) for name, value in given.items()}
    fields = {} if terms["samples"] else dict.fromkeys(loaded, ContextField(samples=False))
    # The summary is part of the call's key. A replay gets the recorded terms, and so the recorded summary.
    summary = input_section(loaded, fields, True, terms["budget"], rows=terms.get("rows", False))
    (guest.folders.state / "outbox").mkdir(exist_ok=True)
    outbox = Blobs(guest.folders.state / "outbox", guest.folders.inputs)  # An unchanged input is not copied.
    sent = {
        name: {
            "parcel": pickles.pack(portable.pack(one), guest.blobs.namer()).write(outbox),
            "shape": shape(one.value),
        }
        for name, one in loaded.items()
    }
    reply = host.call("rlm_query", task, sent, summary, contract.schema)
    if reply["uncertain"]:
        print(f"The child agent is uncertain of its answer: {reply['uncertain']}")
    try:
        return contract.check(reply["value"]).value
    except Mismatch as error:
        raise HostCallError(f"The child agent's answer does not fit the type: {error}") from None


def _as_released(value: Any) -> Any:
    """A recorded call is known by its inputs' bytes, and the first release had neither type."""
    return (
        str(value) if isinstance(value, Document) else dict(value) if isinstance(value, TableSet) else value
    )
