"""Lends `contextfields.decimals` to a Dask cluster, whose machines need not have our package."""

from importlib.resources import files
from typing import Any

_PACKAGE = "contextfields.decimals"
_MODULES = ("scalar", "scaled", "operands", "arithmetic", "aggregation", "array", "for_pandas", "for_dask")
"""The modules to lend, in an order in which each imports only those before it."""


def lend_decimals(client: Any) -> None:
    """Sends the decimal type to the scheduler and every worker, later ones included.

    Nothing is written to their disks.
    """
    import distributed

    package = _PACKAGE
    sources = {f"{package}.{name}": files(package).joinpath(f"{name}.py").read_text() for name in _MODULES}

    def install() -> None:  # Nested, so that it travels by value.
        import importlib
        import sys
        import types

        try:
            importlib.import_module(f"{package}.for_dask")
        except ImportError:
            for name, source in {"contextfields": "", package: "", **sources}.items():
                if sys.modules.get(name) is None:
                    sys.modules[name] = module = types.ModuleType(name)
                    exec(compile(source, name, "exec"), vars(module))

    class Decimals(distributed.WorkerPlugin):  # type: ignore[misc]
        name, idempotent = "rlm-decimals", True

        def setup(self, worker: Any) -> None:
            install()

    client.run_on_scheduler(install)
    client.register_plugin(Decimals())
