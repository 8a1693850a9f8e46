"""Categories in a graph's own spelling.

The reader trims and folds them, and reads "01" as 1 and "N/A" as missing. An encoder compares to
the letter, and would take each of those for a category that it has never seen.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from tabsra.data.reader import label
from tabsra.data.reader.values import MISSING_WORDS, meaning

#: Per column and category, the spelling to use where the graph has several.
Spellings = Mapping[str, Mapping[str, str]]


class Vocabulary:
    """The texts in a graph, by what the reader would make of them. A missing value is ""."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = defaultdict(list)
        for text in dict.fromkeys(texts):
            self._texts["" if text.strip().lower() in MISSING_WORDS else meaning(text)].append(text)

    def options(self, category: str) -> list[str]:
        """Return the graph's spellings of a category, its own first; or else only that."""
        return sorted(self._texts.get(meaning(category), [category]), key=lambda t: t != category)

    def spell(self, values: pd.Series, chosen: Spellings) -> np.ndarray:
        """Return a column as the graph expects it."""
        cells, own = pd.Categorical(values), chosen.get(str(values.name), {})
        names = [*map(label, cells.categories), ""]
        return np.array([own.get(n, self.options(n)[0]) for n in names], dtype=object)[cells.codes]
