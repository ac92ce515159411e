"""What the kernelspec `rlm` starts."""

import argparse
import asyncio
from pathlib import Path

from rlm.notebook.proxy import Proxy


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rlm.notebook")
    parser.add_argument("-f", "--f", dest="connection_file", type=Path, required=True)  # VS Code says --f=.
    parser.add_argument("--greeted", action="store_true", help="the session has been introduced already")
    args, _ = parser.parse_known_args()  # Front ends add flags meant for ipykernel.
    asyncio.run(Proxy(args.connection_file, greeted=args.greeted).serve())


main()
