"""A report's findings, without its page."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch


def findings_of(explainer, *args, **options):
    unrendered = patch("effectscope.report.page.render", return_value="")
    with unrendered as render, TemporaryDirectory() as folder:
        explainer.report(Path(folder) / "report.html", *args, **options)
    return render.call_args.args[0]


def by_name(findings):
    return {feature.name: feature for feature in findings.features}
