"""The frozen arrays score as the networks that were trained do."""

import numpy as np
import pytest
import torch

from tabsra.model import ensemble
from tabsra.model.estimators import FeatureAttentionRegressor, TabSRALinearRegressor
from tabsra.model.freezing import freeze
from tabsra.model.sample import Cells

BOUND = {"controls": {"missing_never_helps": ["months", "home"]}}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (TabSRALinearRegressor, {"monotone": {"debt": "increasing", "income": "decreasing"}}),
        (TabSRALinearRegressor, BOUND),
        (
            TabSRALinearRegressor,
            {"encoding": "standard", "n_heads": 2, "monotone": {"debt": "decreasing"}},
        ),
        (FeatureAttentionRegressor, {"monotone": {"debt": "increasing"}}),
        (FeatureAttentionRegressor, {"normalizer": "sparsemax", "output": "mlp"}),
        (FeatureAttentionRegressor, {"encoding": "standard", "output": "mlp"}),
    ],
)
def test_any_weights_give_the_totals_of_torch(loans, brief, monkeypatch, kind, settings):
    built, build = [], kind._build
    monkeypatch.setattr(kind, "_build", lambda *given: built.append(build(*given)) or built[0])
    kind(special={"months": [-9]}, random_state=0, **settings).fit(*loans)
    (trained,), rng = built, np.random.default_rng(0)
    shares = [1 / len(trained.networks)] * len(trained.networks)
    if trained.architecture is ensemble.LearnedSRA:
        trained.pairs[1:], trained.dense_shares = [trained._build(ensemble.DENSE)], [0.25, 1.0]
        shares = [0.375, 0, 0.125, 0.5]
    for weights in (p for network in trained.networks for p in network.parameters()):
        weights.data += torch.from_numpy(rng.normal(0, 0.1, weights.shape)).float()
    values = dict(loans[0].assign(debt=1.5 * loans[0]["debt"]).replace("family", "boat").items())
    cells = Cells.of(trained.encoding.columns, values)
    with torch.no_grad():
        own = [
            n.score(n(cells, p.design.context(cells))).mean(0)
            for p in trained.pairs
            for n in p.networks
        ]
    frozen = freeze(trained.weights())
    found = frozen.totals(frozen.read(values, len(loans[0])))
    np.testing.assert_allclose(found, np.dot(shares, np.array(own)), atol=1e-5, rtol=1e-5)
