"""Names that earlier releases left in stored data, and that must go on resolving."""

SUPERVISOR_SOCKET = "keeper"
"""The file in a kernel's runtime folder by which it is found, whichever release kept it alive."""

PICKLED_PATHS = {
    ("contextfields.corpus", "Corpus"): "Corpus",
    ("contextfields.database", "Database"): "Database",
    ("contextfields.document", "Document"): "Document",
    ("contextfields.live_database", "LiveDatabase"): "LiveDatabase",
    ("contextfields.loaded", "Span"): "SourceRows",
    ("contextfields.provenance", "source"): "contextfields:source",
    ("contextfields.querying", "sql"): "contextfields:sql",
    ("contextfields.summaries", "describe"): "contextfields:describe",
    ("contextfields.summaries", "summarize"): "contextfields:summarize",
    ("contextfields.table_set", "TableSet"): "TableSet",
    ("rlm.evidence.exporting", "export"): "rlm.evidence:export",
    ("rlm.evidence.replay", "Replay"): "rlm.evidence:Replay",
    ("rlm.evidence.rerunning", "rerun"): "rlm.evidence:rerun",
    ("rlm.evidence.verifying", "Verification"): "rlm.evidence:Verification",
    ("rlm.evidence.verifying", "verify"): "rlm.evidence:verify",
    # Only commit 4c86770 had these.
    ("rlm.cluster.options", "Remote"): "rlm:Remote",
    ("rlm.context.policy", "ContextPolicy"): "rlm:ContextPolicy",
    ("rlm.delivery.pending", "Pending"): "rlm:Pending",
    ("rlm.knowledge.memory", "Memory"): "rlm:Memory",
    ("rlm.knowledge.servers", "MCP"): "rlm:MCP",
    ("rlm.limits", "Limits"): "rlm:Limits",
    ("rlm.result", "Result"): "rlm:Result",
    ("rlm.tools", "tool"): "rlm:tool",
}
"""The classes and functions that have moved since commits 4c86770 and 79dac95 pickled them by path.

These have moved since, so each is given its name in `stored_names.py`.
"""


def stored_name_of(module: str, qualified_name: str) -> str | None:
    """Today's stored name for a class, function or method that has moved. None for any other."""
    outer, dot, inner = qualified_name.partition(".")
    name = PICKLED_PATHS.get((module, outer))
    return name and name + dot + inner
