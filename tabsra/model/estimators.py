"""The four public estimators."""

from tabsra.model.base import Classifier, Core, Regressor
from tabsra.model.networks import FeatureAttention, FeatureAttentionMLP, LearnedSRA, PaperSRA


class _TabSRALinear(Core):
    def _network(self, rng):
        form = PaperSRA if self.encoding_.standard else LearnedSRA
        return form(self.encoding_, self.n_heads, self.dropout, rng)


class _FeatureAttention(Core):
    def __init__(
        self,
        *,
        normalizer="softmax",
        output="additive",
        encoding="learned",
        n_heads=2,
        categorical=None,
        special=None,
        monotone=None,
        learning_rate=0.01,
        weight_decay=0.1,
        dropout=0.0,
        device="cpu",
        random_state=None,
    ):
        super().__init__(
            encoding=encoding,
            n_heads=n_heads,
            categorical=categorical,
            special=special,
            monotone=monotone,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            dropout=dropout,
            device=device,
            random_state=random_state,
        )
        self.normalizer = normalizer
        self.output = output

    def _network(self, rng):
        form = FeatureAttentionMLP if self.output == "mlp" else FeatureAttention
        return form(self.encoding_, self.n_heads, self.dropout, rng, self.normalizer)


class TabSRALinearClassifier(_TabSRALinear, Classifier):
    """TabSRALinear for a binary target."""


class TabSRALinearRegressor(_TabSRALinear, Regressor):
    """TabSRALinear for a numeric target."""


class FeatureAttentionClassifier(_FeatureAttention, Classifier):
    """Feature attention for a binary target."""


class FeatureAttentionRegressor(_FeatureAttention, Regressor):
    """Feature attention for a numeric target."""
