"""Code that exists only so that sessions and exports of earlier releases still open.

A run made by this release needs none of it. Where the layers keep a migration out of this package, it lies
beside its user, in a file named `migrations.py`.
"""
