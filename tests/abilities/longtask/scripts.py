"""Pieces of scripted steps, and readings of a result."""

LONG = (
    'decide("long", objective="Add up", next="sum them", intent="produce_candidate", reason="several parts")'
)
READY = 'final({"verdict": "ready"})'
REPAIRABLE = 'final({"verdict": "repairable", "findings": f"It leaves out {sum(amounts) - candidate}."})'


def events(result, kind):
    return list(result._events.of(kind, result._run))


def checks(result):
    return [(item.text, item.status) for item in result.evidence if item.kind == "check"]
