"""Another Python environment on this machine, named by its kernelspec."""

import functools
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

from contextfields.errors import InputError
from rlm_kernels.local.launch import Launch, inherited_environment
from rlm_kernels.remote import versions


@dataclass(frozen=True)
class Environment:
    python: str
    variables: Mapping[str, str]
    paths: tuple[Path, ...]
    """What a sandbox must show for that Python to run."""


def in_environment(launch: Launch, name: str) -> Launch:
    other = environment_of(name)
    return replace(launch, python=other.python, variables=other.variables, python_paths=other.paths)


def environment_of(name: str) -> Environment:
    """The Python environment of a kernelspec. Raises `InputError` unless our guest can run there."""
    from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel

    manager = KernelSpecManager()
    try:
        spec = manager.get_kernel_spec(name)
    except NoSuchKernel:
        known = ", ".join(sorted(manager.find_kernel_specs())) or "none"
        raise InputError(
            f"There is no kernelspec {name!r} on this machine. There are: {known}. "
            "For a Jupyter Server, give its URL."
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"The kernelspec {name!r} cannot be read: {error}") from error
    python = next(iter(spec.argv), "")
    if not (
        re.match(r"python|pypy", Path(python).name) and {"ipykernel", "ipykernel_launcher"} & {*spec.argv}
    ):
        raise InputError(
            f"The kernelspec {name!r} does not start ipykernel with a Python interpreter. Make one that "
            "does, in that environment: python -m ipykernel install --user --name NAME"
        )
    if python in ("python", "python3", "python{}.{}".format(*sys.version_info)):
        python = sys.executable  # As Jupyter reads it.
    variables = {key: Template(value).safe_substitute(os.environ) for key, value in spec.env.items()}
    return _examine(name, python, tuple(variables.items()))


@functools.cache
def _examine(name: str, python: str, variables: tuple[tuple[str, str], ...]) -> Environment:
    where, env = f"The kernelspec {name!r} ({python})", {**inherited_environment(), **dict(variables)}
    try:
        probe = subprocess.run(
            [python, "-P", "-m", versions.__name__], capture_output=True, text=True, env=env, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{where} cannot be started: {error}") from error
    if probe.returncode:
        why = next(iter(probe.stderr.strip().splitlines()[-1:]), f"exit code {probe.returncode}")
        raise InputError(f"{where} lacks rlm-jupyter ({why}). {versions.remedy()}")
    report = json.loads(probe.stdout.splitlines()[-1])
    versions.require_alike(report["versions"], where)
    return Environment(report["python"], dict(variables), tuple(map(Path, report["paths"])))
