"""PyTorch modules that take one tensor of rows by features."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from scipy import sparse

from effectscope.models.inspection import Estimator, can_predict
from effectscope.models.libraries.sklearn import SKLEARN
from effectscope.models.library import Library
from effectscope.models.model import Model
from effectscope.support.typing import Array, UserTable


def adapt(module: Estimator) -> Model:
    if can_predict(module):  # it has its own way to take a table
        return SKLEARN.adapt(module)
    if not isinstance(module, sys.modules["torch"].nn.Module):
        raise TypeError(
            "model must be a fitted model or a function of the table, "
            f"not {type(module).__name__}."
        )
    on_cpu = all(weights.device.type == "cpu" for weights in module.parameters())
    widths = [getattr(layer, "out_features", 0) for layer in module.modules()]
    return Model(
        module,
        response=partial(_forward, module),
        row_floats=max(widths) if on_cpu else 0,  # other devices want large batches
    )


def _forward(module: Estimator, X: UserTable) -> Array:
    torch = sys.modules["torch"]
    tensors = [*module.parameters(), *module.buffers()]
    floats = (tensor for tensor in tensors if tensor.is_floating_point())
    like = next(floats, torch.empty(0))
    rows = torch.tensor(_numbers(X), dtype=like.dtype, device=like.device)
    with torch.no_grad(), _evaluating(module):
        answer = module(rows)
    if not torch.is_tensor(answer):
        raise TypeError(
            f"The module returned a {type(answer).__name__}, not a tensor. Pass a "
            "function of the table that calls it and picks the output to explain."
        )
    return answer.cpu().double().numpy()


def _numbers(X: UserTable) -> Array:
    if sparse.issparse(X):
        X = X.toarray()
    try:
        return np.ascontiguousarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"A PyTorch module takes only numbers, but X has other values ({error}). "
            "Pass a function of the table that encodes them and calls the module."
        ) from error


@contextmanager
def _evaluating(module: Estimator) -> Iterator[None]:
    """Eval mode for a moment, after which each layer is in its own mode again."""
    modes = {layer: layer.training for layer in module.modules()}
    try:
        module.eval()
        yield
    finally:
        module.train(modes[module])  # a layer may do more than set its flag
        for layer, training in modes.items():
            layer.training = training


PYTORCH = Library("torch", adapt)
