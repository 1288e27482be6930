"""One offline HTML page about a model.

`gathering` computes the records of `findings`, and `page` only presents them.
"""

import os
from pathlib import Path

from effectscope.report.request import Request
from effectscope.support.files import replacing

__all__ = ["Request", "write_report"]


def write_report(path: str | os.PathLike[str], request: Request) -> Path:
    # Imported here, so that scoring a model with `fit` does not load them.
    from effectscope.report.gathering import gather
    from effectscope.report.page import render

    if Path(path).is_dir():
        raise ValueError(
            f"{path} is a folder. Name the report's file, such as report.html."
        )
    # Entered first, so that a bad path fails before the work.
    with replacing(path) as draft:
        draft.write_text(render(gather(request)), encoding="utf-8")
    return Path(path)
