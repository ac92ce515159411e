"""Takes in inputs with the kernel's help: it alone reaches the far side's disk and the cluster."""

from __future__ import annotations

import dataclasses
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contextfields.loaded import Loaded
from contextfields.options import Table
from contextfields.values import portable
from rlm import events as e
from rlm.cluster.sources import dask_frames, files_read, load_input
from rlm.context.prompt import INPUT_CHARS
from rlm.engine.inputs.loader import InputLoader
from rlm.engine.resources import Resources
from rlm.errors import InputError
from rlm.options.inputs import Remote
from rlm.options.settings import Settings
from rlm.presentation.jsonable import as_json
from rlm.support.threads import in_thread
from rlm_kernels.blobs import digest
from rlm_kernels.errors import KernelDied, KernelError
from rlm_kernels.remote.address import JupyterServer

if TYPE_CHECKING:
    from rlm_kernels.remote.link import RemoteLink

_GUEST = "rlm.guest.cluster_inputs"
_REPORTED = ("parcel", "shape", "tabular", "length", "notes", "warnings", "schema_hash", "content_hash")
"""What a kernel may say of an input. Paths are not among it, since the host would open them."""


class RemoteInputLoader(InputLoader):
    def __init__(self, inputs: Mapping[str, object], settings: Settings, resources: Resources) -> None:
        super().__init__(inputs, settings, resources.folder.kernel.inputs)
        self._resources, self._kernel = resources, resources.kernel
        self._is_remote = isinstance(settings.kernel, JupyterServer)
        self._in_kernel: dict[str, e.StoredInput] = {}
        """The inputs that the kernel summarises. The rest are in `_loaded`."""

    async def take(self) -> e.InputsAdded:
        stored = tuple([await self._take(name, given) for name, given in self._given.items()])
        await self._resources.adapt_kernel(self._settings, stored)
        return e.InputsAdded(inputs=stored, summary=await self.summary(INPUT_CHARS))

    async def summary(self, chars: int) -> str:
        theirs = chars * len(self._in_kernel) // len(self._given)
        parts = [await self._kernel_summary(theirs)] if self._in_kernel else []
        if self._loaded:
            parts.append(await super().summary(chars - sum(len(part) + 2 for part in parts)))
        return "\n\n".join(parts)

    @property
    def surely_loads(self) -> bool:
        return not self._loaded or (not self._is_remote and super().surely_loads)

    async def _take(self, name: str, given: object) -> e.StoredInput:
        if isinstance(given, Remote):
            if not self._is_remote:
                raise InputError(f"The input {name!r} is Remote, which needs kernel= or --kernel with a URL.")
            source = given.path if isinstance(given.path, Table) else Path(given.path)
            report = await self._load_there(source)
            self._in_kernel[name] = e.StoredInput(name=name, by_kernel=True, **report)
            return self._in_kernel[name]
        self._loaded[name] = loaded = await in_thread(self._load_here, name, given)
        stored = await in_thread(self._store, name)
        if self._is_remote and loaded.reads and isinstance(given, Path | Table):
            report = await self._load_there(await self._upload(given, loaded))
            stored = e.StoredInput(
                **{**dict(stored), "parcel": report["parcel"], "reads": (), "by_kernel": True}
            )
        if stored.by_kernel or dask_frames(loaded.value):
            self._in_kernel[name] = stored
            del self._loaded[name]
        return stored

    def _load_here(self, name: str, given: object) -> Loaded:
        if self._is_remote and portable.recipe(given) is not None:
            raise InputError(
                f"The input {name!r} reads this machine's files. Pass their path, to upload them."
            )
        try:
            loaded = load_input(name, given, for_dask=bool(self._settings.cluster))
            reads = (
                []
                if self._is_remote
                else [path for frame in dask_frames(given) for path in files_read(frame)]
            )
        except (OSError, TypeError, pickle.PicklingError) as error:
            raise InputError(f"The input {name!r} cannot be read: {error}") from error
        return dataclasses.replace(loaded, reads=tuple(reads)) if reads else loaded

    async def _upload(self, given: Path | Table, loaded: Loaded) -> Path | Table:
        """Copies a lazy input's files to the kernel's machine, where it reads them at query time."""
        link: RemoteLink = self._kernel.link  # type: ignore[assignment]
        root = Path(given.path if isinstance(given, Table) else given).expanduser().absolute()
        shelf, far = f"files/{digest(ascii(loaded.files).encode())}", ""
        files = [Path(file.path) for file in (*loaded.files, *loaded.others)]
        logs = (Path(f"{root}{ending}") for ending in ("-wal", ".wal"))  # A database's latest commits.
        await self._kernel.ready()
        for file in (*files, *filter(Path.is_file, logs)):
            relative = str(file.relative_to(root.parent))
            far = (await link.upload(file, f"{shelf}/{relative}")).removesuffix(relative)
        path = Path(far, root.name)
        return dataclasses.replace(given, path=path) if isinstance(given, Table) else path

    async def _load_there(self, given: Path | Table) -> dict[str, Any]:
        source = as_json(given) if isinstance(given, Table) else str(given)
        report = await self._ask("load", source=source, distributed=bool(self._settings.cluster))
        return {key: report[key] for key in _REPORTED}

    async def _kernel_summary(self, chars: int) -> str:
        policies = self._settings.context_fields
        parcels = {name: stored.parcel for name, stored in self._in_kernel.items()}
        await self._kernel.ready()
        await self._kernel.link.share(name for parcel in parcels.values() for name in parcel["blobs"])
        fields = {name: dataclasses.asdict(policies[name]) for name in parcels if name in policies}
        summary = await self._ask(
            "summarize", inputs=parcels, fields=fields, auto_upgrade=self._settings.auto_upgrade, budget=chars
        )
        return str(summary)

    async def _ask(self, function: str, **arguments: object) -> Any:
        await self._kernel.ready()
        try:
            return await self._kernel.invoke(f"{_GUEST}:{function}", **arguments)
        except KernelDied as death:
            raise InputError(f"The kernel ended while it read the inputs, because {death}.") from None
        except KernelError as error:
            raise InputError(str(error)) from None
