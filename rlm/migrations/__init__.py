"""Code that exists only so that sessions and exports of earlier releases still open.

A run made by this release needs none of it. Each module says which release it serves. Where the layers keep a
migration out of this package, it lies beside its user, in a file named `migrations.py`.

The version numbers that today's code writes lie with that code: `READING` in `contextfields.loading`,
`RENDERING` in `rlm.support.filenames`, `VERSION` in `contextfields.values.portable`, and `FORMAT` in
`rlm.evidence.record.export_format`.
"""
