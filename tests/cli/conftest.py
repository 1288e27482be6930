import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from effectscope.cli.commands import app


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Also written to ./data.csv. The price steps up at a size of 60."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": rng.uniform(20, 100, 300).round(1),
            "town": rng.choice(["York", "Bath"], 300),
        }
    )
    frame["price"] = (
        10 * (frame["size"] > 60) + 3 * (frame["town"] == "York") + rng.normal(size=300)
    ).round(2)
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def run():
    def invoke(line, code=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return invoke
