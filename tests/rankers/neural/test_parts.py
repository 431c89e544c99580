"""The pieces, against arithmetic and PyTorch's own layers."""

import math

import numpy as np
import pytest
import torch
from scipy.stats import norm

from clickrank.rankers.neural import dpin
from clickrank.rankers.neural.histories import Histories
from clickrank.rankers.neural.inputs import Inputs
from clickrank.rankers.neural.network import Shape, outputs
from clickrank.rankers.neural.numpy_layers import NumpyLayers
from clickrank.rankers.neural.scorer import Blend
from clickrank.rankers.neural.training.layers import TorchLayers
from clickrank.rankers.neural.training.position_parts import dual_losses, pal_loss


def sigmoid(logit):
    return 1 / (1 + math.exp(-logit))


def randomised(layers):
    """Some layers start at 0, which would hide a mistake."""
    with torch.no_grad():
        for weight in layers.parameters():
            weight.normal_(0, 0.3, generator=torch.Generator().manual_seed(weight.numel()))
    return layers


def test_pal_multiplies_two_chances():
    losses = pal_loss(torch.zeros(2), torch.ones(2), torch.tensor([1.0, 0.0]))
    assert losses.tolist() == pytest.approx([1.0064, -math.log(1 - 0.3655)], abs=1e-4)


def test_pal_stays_finite_where_the_product_rounds_to_one():
    assert float(pal_loss(torch.tensor(50.0), torch.tensor(50.0), torch.tensor(0.0))) == pytest.approx(50 - math.log(2))


def test_dual_learning_weighs_each_loss_by_the_other_model_and_holds_the_weight_constant():
    scores = torch.tensor([[1.0, 0.0, -1.0]], requires_grad=True)
    examined = torch.tensor([[0.5, 0.25, 0.25]]).log().requires_grad_()
    ranker, curve = dual_losses(scores, examined, torch.tensor([[0.0, 1.0, 0.0]]))
    assert ranker.item() == pytest.approx(2.8152, abs=1e-4)
    assert curve.item() == pytest.approx(-math.e * math.log(0.25))
    ranker.backward()
    assert examined.grad is None


def test_the_score_is_the_log_of_a_rows_expected_worth():
    blend = Blend([-1.0, 0.5, 0.0], {"click": 1, "purchase": 20, "revenue": 3})
    expected = 0.2 - 1 + math.log(1 + sigmoid(-2 + 0.5) * (20 + 3 * math.exp(0.4)))
    assert blend(np.array([[0.2, -2, 0.4]])) == pytest.approx([expected])


def test_a_skewed_number_becomes_its_normal_score():
    normal = np.random.default_rng(0).standard_normal(50_000)
    inputs = Inputs.fit([np.append(np.exp(5 * normal), np.nan)], [None], 1, 1)
    quantiles = norm.ppf([0.01, 0.5, 0.9])
    numbers, _ = inputs.prepare([np.array([*np.exp(5 * quantiles), np.inf, np.nan])], 5)
    np.testing.assert_allclose(numbers[:, 0], [*quantiles, 3, 0], atol=0.05)
    assert numbers[:, 1].tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("rare", "vocabulary", "rows"), [(1, 9, [1, 2, 3]), (3, 9, [1, 0, 2]), (1, 1, [0, 0, 1])])
def test_rare_categories_share_the_row_of_the_unseen(rare, vocabulary, rows):
    inputs = Inputs.fit([np.repeat([0.0, 1, 2], [3, 2, 4])], [3], rare, vocabulary)
    assert inputs.prepare([np.array([0, 1, 2, np.nan])], 4)[1][:, 0].tolist() == [*rows, 0]


@pytest.mark.parametrize("experts", [0, 3])
def test_numpy_serves_what_pytorch_trains(experts):
    shape = Shape([6, 5], 2, 7, ("click", "conversion"), experts, dropout=0.3)
    rng, layers = np.random.default_rng(0), TorchLayers("cpu").eval()
    given = rng.standard_normal((9, 3), np.float32), rng.integers(7, size=(9, 2))
    outputs(layers, shape, *map(torch.from_numpy, given))
    trained = outputs(randomised(layers), shape, *map(torch.from_numpy, given)).detach()
    np.testing.assert_allclose(outputs(NumpyLayers(layers.served()), shape, *given), trained, atol=1e-5)


def test_the_transformer_block_is_pytorchs():
    x, layers = torch.randn(3, 5, 8, generator=torch.Generator().manual_seed(0)), TorchLayers("cpu")
    dpin._transformer_block(layers, "b", x, 2)
    weights, reference = randomised(layers).weights, torch.nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True)
    theirs = {"project": "self_attn.in_proj_", "merge": "self_attn.out_proj.", "widen": "linear1."}
    theirs |= {"narrow": "linear2.", "norm1": "norm1.", "norm2": "norm2."}
    parts = ((*name.replace("scale", "weight").split("."), weight) for name, weight in weights.items())
    reference.load_state_dict({theirs[layer] + part: weight for _, layer, part, weight in parts})
    served = dpin._transformer_block(NumpyLayers(layers.served()), "b", x.numpy(), 2)
    np.testing.assert_allclose(served, reference(x).detach(), atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_history_is_the_users_latest_clicks_from_strictly_before(seed):
    rng = np.random.default_rng(seed)
    user, time = rng.integers(6, size=80).astype(np.uint64), rng.integers(20, size=80)
    histories = Histories(user, time, np.arange(80, dtype=np.uint64), np.ones(80, np.int32), np.zeros((80, 1))).tidied()
    asking, now = rng.integers(8, size=50).astype(np.uint64), rng.integers(22, size=50)
    for who, when, clicks in zip(asking, now, histories.before(asking, now, 4), strict=True):
        found = histories.take(clicks[clicks >= 0])
        assert (found.user == who).all()
        assert found.time.tolist() == sorted(time[(user == who) & (time < when)], reverse=True)[:4]
