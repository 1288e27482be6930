"""The commands' options, and their help."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo

Names = list[str] | None  # each entry may list several, as in a,b

_LARGEST_SEED = 2**32 - 1  # the most that scikit-learn's `random_state` takes


class ScaleName(StrEnum):
    response = "response"
    link = "link"


class Task(StrEnum):
    regression = "regression"
    classification = "classification"
    counts = "counts"
    survival = "survival"


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


def _names(help: str) -> OptionInfo:
    return Option(metavar="A,B", help=help)


_DATA = Argument(
    metavar="DATA",
    help="CSV or TSV (also .gz, .bz2, .xz), Parquet, xlsx, or a Parquet folder.",
)
_TARGET = Option(metavar="COLUMN", help="The column that the model predicts.")
_MODEL = Option(
    metavar="FILE",
    help="An XGBoost, LightGBM, CatBoost or skops file. Default: fit boosted trees.",
)
_WEIGHTS = Option(metavar="COLUMN", help="A column of case weights.")
_GROUPS = Option(
    metavar="COLUMN",
    help="Which rows belong together, such as a hospital's. They are never split.",
)
_EXPOSURE = Option(
    metavar="COLUMN", help="Each row's time at risk. The target is then a count."
)
_TIME = Option(
    metavar="COLUMN",
    help="How long each row was followed. The target then says if the event came.",
)
_AT = Option(
    metavar="T,U",
    help="With --time, explain the risk of the event by these times. "
    "Default: the relative hazard.",
)
_BY = Option(metavar="COLUMN", help="Give a curve for each subgroup of this column.")
_OUTCOME = Option(metavar="TEXT", help="What figures and sentences call the target.")
_CLASS = Option(
    "--class",
    metavar="LABEL",
    help="The class to explain. Default: the second of two, else all. "
    "With --time, the label of an event.",
)
_CLASSES = _names("The labels that a saved model knows as 0, 1, ...")
_SCALE = Option(
    help="The prediction or probability, or the model's margin, such as log-odds."
)
_TASK = Option(help="What to fit. Default: chosen from the target.")
_SEED = Option(
    min=0, max=_LARGEST_SEED, metavar="N", help="The source of every random choice."
)
_JOBS = Option(metavar="N", help="The number of cores, or -1 for all.")
_TRUST_PICKLE = Option(
    "--trust-pickle", help="Load a pickle or joblib model, which can run any code."
)
_DECIMAL = Option(help="The decimal mark, where the file leaves it open.")
_DATES = Option(help="Whether 01/02/2024 has the day or the month first.")
_EXCEL_DATES = _names("Columns of Excel's day numbers, such as 45292.")
_HEADER = Option(
    "--header/--no-header",
    help="Whether a row holds the names. Without one, they are 1, 2, 3, ...",
)
_ENCODING = Option(metavar="NAME", help="A text file's encoding.")
_SHEET = Option(metavar="NAME", help="The sheet of a workbook.")
_SCHEDULER = Option(
    metavar="ADDRESS", help="A Dask scheduler whose workers can read the Parquet DATA."
)


@dataclass(frozen=True)
class Job:
    """The options of the commands on a table, in the order of their help."""

    data: Annotated[Path, _DATA]
    target: Annotated[str, _TARGET]
    model: Annotated[Path | None, _MODEL] = None
    features: Annotated[Names, _names("The features to explain. Default: all.")] = None
    drop: Annotated[Names, _names("Columns to leave out.")] = None
    categorical: Annotated[Names, _names("Columns to treat as levels.")] = None
    weights: Annotated[str | None, _WEIGHTS] = None
    groups: Annotated[str | None, _GROUPS] = None
    exposure: Annotated[str | None, _EXPOSURE] = None
    time: Annotated[str | None, _TIME] = None
    at: Annotated[Names, _AT] = None
    by: Annotated[str | None, _BY] = None
    outcome: Annotated[str | None, _OUTCOME] = None
    label: Annotated[str | None, _CLASS] = None
    classes: Annotated[Names, _CLASSES] = None
    scale: Annotated[ScaleName | None, _SCALE] = None
    task: Annotated[Task | None, _TASK] = None
    seed: Annotated[int, _SEED] = 0
    jobs: Annotated[int, _JOBS] = -1
    trust_pickle: Annotated[bool, _TRUST_PICKLE] = False
    missing: Annotated[Names, _names("More spellings of a missing value.")] = None
    keep: Annotated[Names, _names("Values such as -999 that are not missing.")] = None
    decimal: Annotated[Decimal | None, _DECIMAL] = None
    dates: Annotated[DateOrder | None, _DATES] = None
    excel_dates: Annotated[Names, _EXCEL_DATES] = None
    header: Annotated[bool | None, _HEADER] = None
    encoding: Annotated[str, _ENCODING] = "utf-8-sig"
    sheet: Annotated[str | None, _SHEET] = None
    scheduler: Annotated[str | None, _SCHEDULER] = None


# The options of single commands.
DEMO_FOLDER = Option("--out", "-o", metavar="FOLDER", help="Where to write.")
PAGE = Option("--out", "-o", metavar="FILE", help="The page to write.")
HELD_OUT = Option(
    "--held-out", help="The saved model never saw these rows, so they can test it."
)
ADJUST = _names("Adjust only for these features, or for none with ''. Default: all.")
BREAKPOINTS = Option(
    min=1, metavar="N", help="Fit so many changes of slope. Default: the data choose."
)
TOP = Option(min=1, metavar="N", help="How many features to show in depth.")
REFITS = Option(
    min=0, metavar="N", help="The most fits of the model to make; 0 for none."
)
OUT = Option(
    "--out",
    "-o",
    metavar="FILE",
    help="A figure (png, pdf, svg) or a table (csv, parquet, json). "
    "Default: print the table.",
)
BINS = Option(min=1, metavar="N", help="How many bins to cut each number into.")
CENTERED = Option(
    "--centered/--no-centered",
    help="Whether zero is the mean over the rows, or the SHAP values' own baseline.",
)
