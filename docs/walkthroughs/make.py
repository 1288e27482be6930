"""Run the walk-throughs, and renew the pictures and the output on their pages.

Usage: python -m docs.walkthroughs.make [PAGE ...]

A `text` block holds what the block of code just before it prints.
"""

import re
import shlex
import sys
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from typer.main import get_command

from docs.gallery.make import shrink
from effectscope.cli.commands import app
from examples.tables import write_studies

FOLDER = Path(__file__).resolve().parent
PAGES = sorted(FOLDER.glob("*.md"))

_BLOCK = re.compile(
    r"^(?P<block>```(?P<language>python|sh)\n(?P<code>[^`]*)```\n)"
    r"(?P<output>\n```text\n[^`]*```\n)?",
    re.MULTILINE,
)


def run(page: Path, names: dict[str, Any]) -> str:
    """The page with fresh output. Its code runs in `names` and the current folder."""

    def renewed(match: re.Match[str]) -> str:
        with redirect_stdout(StringIO()) as printed:
            if match["language"] == "python":
                exec(match["code"], names)
            else:
                for line in match["code"].splitlines():
                    _run_command(line)
        if not match["output"]:
            return match["block"]
        lines = [line.rstrip() for line in printed.getvalue().splitlines()]
        return "\n".join([match["block"], "```text", *lines, "```\n"])

    return _BLOCK.sub(renewed, page.read_text(encoding="utf-8"))


def _run_command(line: str) -> None:
    if line == "python examples/tables.py":
        write_studies()
        return
    program, *arguments = shlex.split(line)
    if program != "effectscope" or get_command(app)(arguments, standalone_mode=False):
        raise RuntimeError(f"This command failed: {line}")


def main() -> None:
    for page in [FOLDER / name for name in sys.argv[1:]] or PAGES:
        with TemporaryDirectory() as folder, chdir(folder):
            page.write_text(run(page, {}), encoding="utf-8")
            for picture in Path(folder).glob("*.png"):
                shrink(picture, FOLDER)


if __name__ == "__main__":
    main()
