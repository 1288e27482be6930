"""The `effectscope` command.

Only `commands`, `options` and `console` load at start, so that `--help` is instant.
"""

import sys

from effectscope.cli.commands import app


def main() -> None:
    # A name that the terminal cannot encode should not end the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="effectscope")
