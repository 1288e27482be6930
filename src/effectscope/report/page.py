"""From a report's findings to one page of HTML."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from effectscope.report.exhibits import csv_url, exhibit
from effectscope.report.findings import Findings
from effectscope.support.version import __version__
from effectscope.support.wording import printable


def render(findings: Findings) -> str:
    """The whole page, with its styles, scripts and data inside it."""
    environment = Environment(
        loader=PackageLoader("effectscope.report"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {
        "findings": findings,
        "exhibit": exhibit,
        "csv_url": csv_url,
        "version": __version__,
    }
    return environment.get_template("report.html").render()


def _shown(value: object) -> object:
    """Text as the figures spell it. A macro's markup has been through here already."""
    if isinstance(value, str) and not hasattr(value, "__html__"):
        return printable(str(value))
    return value
