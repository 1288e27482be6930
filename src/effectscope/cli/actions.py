"""What the commands on a table do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from effectscope.cli.console import require, say
from effectscope.cli.options import Job, Names
from effectscope.cli.problem import problem_of
from effectscope.cli.reading.text import split_names
from effectscope.results.base import FIGURE_ENDINGS
from effectscope.results.effects import Effects
from effectscope.results.evidence import Evidence
from effectscope.results.export import FRAME_ENDINGS, write_frame
from effectscope.results.thresholds import for_reading
from effectscope.support.files import check_writable

_NUMBER_FORMAT = "{:.6g}"
_READINGS = ("thresholds", "landmarks")  # of SHAP curves, each a method of theirs


def write_page(
    job: Job, out: Path, top: int, refits: int | None, held_out: bool
) -> None:
    _check_output(job, out, (".html", ".htm"))
    with problem_of(job, held_out=held_out) as problem:
        say("making the report")
        outcome = problem.job.outcome or problem.subject
        named = replace(problem, job=replace(problem.job, outcome=outcome))
        named.explainer(problem.rows).report(
            out,
            problem.features,
            top=top,
            refits=refits,
            held_out=problem.held_out,
            title=f"What predicts {outcome or problem.roles.target} in {job.data.name}",
            notes=problem.notes,
        )
    say(f"wrote {out}")


def run_method(
    job: Job,
    name: str,
    out: Path | None,
    held_out: bool = False,
    adjust: Names = None,
    **options: object,
) -> None:
    """Run one of the Explainer's methods, and print or write its result."""
    if out:
        _check_output(job, out, FIGURE_ENDINGS + FRAME_ENDINGS)
    if name == "evidence" and job.model and not held_out and adjust is None:
        raise ValueError(
            "evidence needs rows that the model was not fitted on, and a saved model "
            "cannot be fitted again. Pass --held-out if it never saw these rows, or "
            "leave out --model to test every row in folds."
        )
    # Evidence holds rows out by itself, one fold at a time.
    with problem_of(job, name == "evidence", held_out) as problem:
        rows = problem.rows
        if name == "importance" and problem.held_out:
            rows = problem.held_out
        method_name = "dependence" if name in _READINGS else name
        method = getattr(problem.explainer(rows), method_name)
        if name == "evidence":
            options["held_out"] = problem.held_out
        if adjust is not None:
            options["adjust"] = split_names(adjust, problem.roles.inputs)
        if job.by:
            options["by"] = problem.by
        result = method(problem.features, **options)

    for note in result.notes:
        say(note)
    if isinstance(result, Effects):
        say(result.zero_note)
    provenance = result.provenance
    engine = f"{result.engine} engine"
    say(f"explained the {provenance.quantity} on {provenance.rows:,} rows ({engine})")

    frame = getattr(result, name)() if name in _READINGS else result.to_frame()
    if isinstance(result, Evidence):
        if out is None:
            print(_as_blocks(result.to_table(subgroups=bool(job.by))))
            return
        frame = result.with_landmarks()
    if out is None:
        print(_as_text(for_reading(frame)))
        return
    if out.suffix.lower() in FIGURE_ENDINGS:
        result.save(out)
    else:
        write_frame(frame, out)
    say(f"wrote {out}")


def _as_blocks(table: pd.DataFrame) -> str:
    """A table too wide for a terminal, as a block of lines for each row."""
    width = max(map(len, table.columns))
    blocks = []
    for row in table.to_dict("records"):
        lines = [f"{name:{width}}  {text}" for name, text in row.items() if text]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _as_text(frame: pd.DataFrame) -> str:
    if frame.empty:
        return "  ".join(frame.columns)
    # Each of these repeats, as numbers alone, a column of mixed types.
    repeats = frame.columns.str.endswith("_number")
    shown = frame.loc[:, ~repeats]
    for name in frame.columns[repeats]:
        mixed = name.removesuffix("_number")
        numbers = pd.to_numeric(shown[mixed], errors="coerce")  # NaN for "between ..."
        is_number = numbers.notna() & frame[name].notna()
        rounded = frame[name].map(_NUMBER_FORMAT.format)
        shown = shown.assign(**{mixed: shown[mixed].mask(is_number, rounded)})
    return shown.to_string(index=False, na_rep="", float_format=_NUMBER_FORMAT.format)


def _check_output(job: Job, out: Path, endings: Sequence[str]) -> None:
    """Refuse, before the work, a file that cannot or should not be written."""
    if _is_same_file(out, job.data) or _is_same_file(out, job.model):
        raise ValueError(f"{out} is an input of this run. Choose another name with -o.")
    ending = out.suffix.lower()
    if ending not in endings:
        raise ValueError(
            f"Cannot tell what to write to {out}: "
            f"end its name with one of {', '.join(endings)}."
        )
    check_writable(out)
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Name a file with -o.")
    if ending == ".parquet":
        require("pyarrow", "Writing Parquet", "files")
        if job.data.resolve() in out.resolve().parents:
            raise ValueError(
                f"{out} would become part of the data in {job.data}. "
                "Write it elsewhere."
            )


def _is_same_file(path: Path, other: Path | None) -> bool:
    if other is None or not other.exists() or not path.exists():
        return False
    return path.samefile(other)
