"""The row checks: they follow what code does to rows, and notice what a careful reviewer would.

This package is a library. It needs no agent and no kernel:

    watcher = RowWatcher(Host({"payments": payments, "sites": sites}))
    for concern in watcher.run("total = payments.merge(sites).amount.sum()").concerns:
        print(concern.kind, concern.finding.figures, concern)

`tracing` rewrites the code so that each expression reports its value, and gives that value a trace. The rules
for pandas and SQL are in `backends`. They hand each join, total and so on to the `checks`, whose findings are
put into words in `wording`. `lineage` ties rows to the tables that they came from, and `value_reports` reads
the trace of a value that the code hands over.
"""

from rlm.rowchecks.host import Host
from rlm.rowchecks.watcher import RowWatcher

__all__ = ["Host", "RowWatcher"]
