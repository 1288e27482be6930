"""The commands, their help and their exit codes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from effectscope.cli import options
from effectscope.cli.console import say
from effectscope.cli.options import Job

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

_SUMMARY = (
    "How each feature moves a model's prediction, where that effect turns, and how "
    "sure one can be.\n\n"
    "Try `effectscope demo`, then `effectscope report DATA --target COLUMN`."
)
_LEADING_OPTIONS = 4  # of Job's, which the help lists before a command's own
_INTERRUPTED = 130  # the shells' exit code for Ctrl-C
_METHODS = {
    "ale": "Accumulated local effects. A pair is --features a:b.",
    "pdp": "Partial dependence. A pair is --features a:b.",
    "ice": "Partial dependence, with a line for each of 100 rows.",
    "marginal": "The mean prediction in each bin, beside what was observed.",
    "dependence": "SHAP values against each feature, smoothed.",
    "thresholds": "Where each SHAP curve crosses its mean over the rows.",
    "landmarks": "Where each SHAP curve jumps or changes slope.",
    "evidence": "Whether the data show each effect, and where it turns.",
    "importance": "Permutation importance of each feature.",
    "interactions": "Friedman's H for pairs of features.",
}
_WITHOUT_SUBGROUPS = ("report", "ice", "importance", "interactions")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # too slow to import for --help

        print(f"effectscope {version('effectscope')}")
        raise typer.Exit


_VERSION = Option(
    "--version",
    callback=_show_version,
    is_eager=True,
    help="Show the version and exit.",
)


@app.callback(help=_SUMMARY)
def _root(version: Annotated[bool, _VERSION] = False) -> None:
    """The options that come before any command."""


@contextmanager
def _plain_errors() -> Iterator[None]:
    """End a failed run with one line and an exit code, in place of a traceback."""
    try:
        yield
    except KeyboardInterrupt:
        say("interrupted")
        raise typer.Exit(_INTERRUPTED) from None
    except BrokenPipeError:
        raise  # typer ends quietly, as after `| head`
    except Exception as error:
        if os.environ.get("EFFECTSCOPE_TRACEBACK"):
            raise
        if isinstance(error, ValueError | TypeError | OSError | ImportError):
            say(f"error: {error}")
        else:  # its message was not written to stand alone
            say(f"error: {type(error).__name__}: {error}")
        raise typer.Exit(1) from None


def _register(name: str, help: str, action: Callable[..., None]) -> None:
    """Make a command of `action(job, ...)`, whose options include Job's fields."""
    shared = list(signature(Job).parameters.values())
    if name in _WITHOUT_SUBGROUPS:
        shared = [parameter for parameter in shared if parameter.name != "by"]
    _job, *own = signature(action).parameters.values()

    def command(**given: Any) -> None:
        fields = {parameter.name: given.pop(parameter.name) for parameter in shared}
        with _plain_errors():
            action(Job(**fields), **given)

    # typer reads a command's options from its signature.
    ordered = [*shared[:_LEADING_OPTIONS], *own, *shared[_LEADING_OPTIONS:]]
    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in ordered]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(name, help=help)(command)


@app.command()
def demo(out: Annotated[Path, options.DEMO_FOLDER] = Path("effectscope-demo")) -> None:
    """Explain a model of scikit-learn's diabetes data."""
    with _plain_errors():
        from effectscope.cli.demo import run_demo

        run_demo(out)


def _report(
    job: Job,
    out: Annotated[Path, options.PAGE] = Path("report.html"),
    top: Annotated[int, options.TOP] = 10,
    refits: Annotated[int | None, options.REFITS] = None,
    held_out: Annotated[bool, options.HELD_OUT] = False,
) -> None:
    from effectscope.cli.actions import write_page

    write_page(job, out, top, refits, held_out)


def _method(
    name: str, job: Job, out: Annotated[Path | None, options.OUT] = None
) -> None:
    from effectscope.cli.actions import run_method

    run_method(job, name, out)


def _shap_method(
    name: str,
    job: Job,
    out: Annotated[Path | None, options.OUT] = None,
    centered: Annotated[bool, options.CENTERED] = True,
) -> None:
    from effectscope.cli.actions import run_method

    run_method(job, name, out, centered=centered)


def _scored_method(
    name: str,
    job: Job,
    out: Annotated[Path | None, options.OUT] = None,
    held_out: Annotated[bool, options.HELD_OUT] = False,
) -> None:
    from effectscope.cli.actions import run_method

    run_method(job, name, out, held_out)


def _test_method(
    name: str,
    job: Job,
    out: Annotated[Path | None, options.OUT] = None,
    held_out: Annotated[bool, options.HELD_OUT] = False,
    adjust: Annotated[options.Names, options.ADJUST] = None,
    breakpoints: Annotated[int | None, options.BREAKPOINTS] = None,
) -> None:
    from effectscope.cli.actions import run_method

    run_method(job, name, out, held_out, adjust, breakpoints=breakpoints)


def _binned_method(
    name: str,
    job: Job,
    out: Annotated[Path | None, options.OUT] = None,
    bins: Annotated[int, options.BINS] = 10,
) -> None:
    from effectscope.cli.actions import run_method

    run_method(job, name, out, bins=bins)


_WITH_OWN_OPTIONS: dict[str, Callable[..., None]] = {
    "evidence": _test_method,
    "importance": _scored_method,
    "marginal": _binned_method,
    "dependence": _shap_method,
    "thresholds": _shap_method,
}
_register("report", "Write one HTML page that works offline.", _report)
for _name, _help in _METHODS.items():
    _action = _WITH_OWN_OPTIONS.get(_name, _method)
    _register(_name, _help, partial(_action, _name))
