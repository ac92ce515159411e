from __future__ import annotations

import argparse
from typing import Any


def add(parser: argparse.ArgumentParser) -> None:
    pass


def options(args: argparse.Namespace, settings: Any) -> dict[str, Any]:
    return {}
