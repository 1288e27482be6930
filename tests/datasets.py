"""The public data sets, which lie outside the project.

A test that needs one skips without it.
"""

import json
from pathlib import Path

import pandas as pd
import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"
REFERENCE = Path(__file__).parent / "reference"


def data_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    return DATA / name


def read_data(name):
    return pd.read_csv(data_path(name))


def reference(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())
