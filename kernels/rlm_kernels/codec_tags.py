"""How the codec writes a value that JSON has no form for, and what it says of one that it cannot write."""

from rlm_kernels.errors import CodecError

TAG = "$"


def tagged(tag: str, payload: object) -> dict[str, object]:
    return {TAG: tag, "v": payload}


def unsendable(value: object) -> CodecError:
    if isinstance(value, Exception):
        return CodecError(f"The value holds a failure, not an answer: {value!r}")
    advice = "Call .df() on it." if "DuckDB" in type(value).__name__ else "Convert it to one of those."
    return CodecError(
        f"A {type(value).__name__} cannot cross between kernel and host. Numbers, text, dates, lists, "
        f"dicts, records, arrays and DataFrames can. {advice}"
    )
