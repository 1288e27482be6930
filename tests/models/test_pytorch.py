"""A PyTorch module, passed as it is."""

import numpy as np
import pytest

import effectscope as es
from tests.engines.checks import close, mixed, numbers

torch = pytest.importorskip("torch")
nn = torch.nn

X, _ = numbers()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("outputs", [0, 1, 3])
def test_a_lines_shap_values_follow_its_weights(dtype, outputs):
    line = nn.Linear(3, outputs or 1, dtype=dtype)
    module = line if outputs else nn.Sequential(line, nn.Flatten(0))
    found = es.Explainer(module, X).shap(X[:5], background=X[:20])
    distances = (X[:5] - X[:20].mean()).to_numpy()
    expected = distances[:, :, None] * line.weight.detach().numpy().T
    close(found.values, expected.squeeze(), 1e-5)


def test_it_runs_as_in_eval_mode_and_is_left_as_it_was():
    module = nn.Sequential(
        nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1)
    )
    module[0].eval()
    curve = es.Explainer(module, X).pdp("a", grid={"a": [0.5]})["a"]

    assert [layer.training for layer in module.modules()] == [1, 0, 1, 1, 1]
    assert module[1].num_batches_tracked == 0
    rows = torch.tensor(X.assign(a=0.5).to_numpy(), dtype=torch.float32)
    close(curve.effect, [module.eval()(rows).mean().item()], 1e-5)


def test_no_gradients_are_kept():
    class Watchful(nn.Module):
        def forward(self, rows):
            assert not torch.is_grad_enabled()
            return 2 * rows[:, 0]

    curve = es.Explainer(Watchful(), X.to_numpy()).pdp(0, grid=3)["x0"]
    close(curve.effect, 2 * np.asarray(curve.x), 1e-6)


def test_text_and_several_answers_are_refused():
    with pytest.raises(TypeError, match="takes only numbers"):
        es.Explainer(nn.Linear(3, 1), mixed()[0])
    with pytest.raises(TypeError, match="returned a tuple"):
        es.Explainer(nn.GRU(3, 1), X)
