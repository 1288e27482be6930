"""Loading a saved model. Its first bytes tell its kind, since endings vary."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import joblib

from effectscope.cli.console import require
from effectscope.cli.unpacking import check_archive, opened
from effectscope.models import ubjson
from effectscope.models.libraries.catboost.adapter import read_loss

type SavedModel = Any  # of any library, or anything at all from a pickle

# The parts of scikit-learn's own tree models that skops leaves to its caller to trust.
_TREE_PARTS = {
    "functools.partial",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils.validation.check_array",
}
_PICKLE_ENDINGS = (".pkl", ".pickle", ".joblib")
# A bare pickle, then joblib's compressors: zlib, gzip, bz2, xz, lzma and lz4.
_PICKLE_START = re.compile(
    rb'\x80|x[\x01^\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04"M\x18'
)
_XGBOOST_START = 40  # bytes: enough to hold its first key, as JSON or UBJSON
_XGBOOST_CLASSES = {
    "classifier": "XGBClassifier",
    "regressor": "XGBRegressor",
    "ranker": "XGBRanker",
}


def load_model(path: Path, trusted: bool) -> SavedModel:
    if not path.is_file():
        raise ValueError(f"--model: there is no file {path}.")
    with opened(path) as file:
        named_as_pickle = path.suffix.lower() in _PICKLE_ENDINGS
        if named_as_pickle or _PICKLE_START.match(file.read(8)):
            return _from_pickle(path, trusted)
        file.seek(0)
        content = file.read().lstrip()

    if content.startswith(b"PK") and "schema.json" in check_archive(path, "a model"):
        return _from_skops(path, trusted)
    if content.startswith((b"tree\n", b"tree\r")):
        return _from_lightgbm(path, content)
    if content.startswith(b"{") and b"learner" in content[:_XGBOOST_START]:
        return _from_xgboost(path, content)
    if content.startswith(b"CBM1"):
        return _from_catboost(path, content, "cbm")
    if content.startswith(b"{") and b'"features_info"' in content:
        return _from_catboost(path, content, "json")
    raise ValueError(
        f"{path} is not an XGBoost, LightGBM, CatBoost, skops, pickle or joblib model. "
        "Write a booster's file with save_model."
    )


def _library(name: str) -> ModuleType:
    require(name, "This model file")
    return import_module(name)


@contextmanager
def _loading(path: Path, kind: str) -> Iterator[None]:
    """Each library fails in its own way, some with pages of C++ trace."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ValueError(
            f"Cannot load {path} as {kind}. It may be cut off, damaged, or saved with "
            f"other packages than are installed ({reason})."
        ) from error


def _from_xgboost(path: Path, content: bytes) -> SavedModel:
    """As the class that saved it, since only an estimator stops at its best round."""
    xgboost = _library("xgboost")
    with _loading(path, "an XGBoost model"):
        if content.startswith(b"{L"):  # XGBoost reads past the end of cut-off UBJSON
            ubjson.loads(content)
        booster = xgboost.Booster(model_file=bytearray(content))
        saved_by = json.loads(booster.attr("scikit_learn") or "{}")
        name = _XGBOOST_CLASSES.get(saved_by.get("_estimator_type"))
        if name is None:
            return booster
        estimator = getattr(xgboost, name)()
        estimator.load_model(bytearray(content))
        return estimator


def _from_lightgbm(path: Path, content: bytes) -> SavedModel:
    lightgbm = _library("lightgbm")
    with _loading(path, "a LightGBM model"):
        text = content.decode().replace("\r\n", "\n")
        if "\nend of parameters" not in text:
            raise ValueError("it ends before the line 'end of parameters'")
        # Given the sizes, LightGBM parses in threads, where an error aborts Python.
        sizes = re.search(r"\ntree_sizes=(.*)", text)
        if sizes:
            if len(sizes[1].split()) != text.count("\nTree="):
                raise ValueError("some of its trees are missing")
            text = text.replace(sizes[0], "", 1)
        return lightgbm.Booster(model_str=text)


def _from_catboost(path: Path, content: bytes, format: str) -> SavedModel:
    """As the class that suits its loss, since the general one predicts only margins."""
    catboost = _library("catboost")
    with _loading(path, "a CatBoost model"), TemporaryDirectory() as folder:
        # From a file, as CatBoost reads past the end of bytes that are cut off.
        unpacked = Path(folder, "model")
        unpacked.write_bytes(content)
        source = {"fname": str(unpacked), "format": format}
        model = catboost.CatBoost().load_model(**source)
        if len(model.classes_):
            return catboost.CatBoostClassifier().load_model(**source)
        if read_loss(model)[0] == "RMSEWithUncertainty":
            return catboost.CatBoostRegressor().load_model(**source)
        return model


def _from_pickle(path: Path, trusted: bool) -> SavedModel:
    if not trusted:
        raise ValueError(
            f"{path} is a pickle, which runs code when loaded. "
            "If you trust it, pass --trust-pickle."
        )
    with _loading(path, "a pickle"):
        return joblib.load(path)


def _from_skops(path: Path, trusted: bool) -> SavedModel:
    require("skops", "A skops file", "files")
    skops = import_module("skops.io")
    with _loading(path, "a skops model"):
        types = skops.get_untrusted_types(file=path)
    unknown = sorted(set(types) - _TREE_PARTS)
    if unknown and not trusted:
        raise ValueError(
            f"{path} holds types that could run code: {', '.join(unknown)}. "
            "If you trust it, pass --trust-pickle."
        )
    with _loading(path, "a skops model"):
        return skops.load(path, trusted=types)
