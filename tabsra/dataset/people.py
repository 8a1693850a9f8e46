"""Personal names, told by a column's cells."""

import pkgutil
import re
from functools import cache
from importlib import import_module

import pandas as pd

_TITLES = {"mr", "mrs", "ms", "miss", "dr", "herr", "frau", "mme"}
#: A short list of towns or trades can be half surnames, so few values must nearly all be names.
_FEWEST_VALUES, _FEW_VALUES, _MOST, _NEARLY_ALL = 10, 50, 0.55, 0.8
_SAMPLE = 2000


def holds_names(values: pd.Series) -> bool:
    """Say whether most words in a column of text are given names or surnames."""
    filled = values.dropna()
    counts = filled.iloc[:: max(1, len(filled) // _SAMPLE)].value_counts()
    if len(counts) < _FEWEST_VALUES:
        return False
    share = counts @ pd.Series(map(_share_of_names, counts.index), counts.index) / counts.sum()
    return bool(share > (_MOST if len(counts) > _FEW_VALUES else _NEARLY_ALL))


def _share_of_names(cell: str) -> float:
    words = re.findall(r"[^\W_]{2,}", cell.casefold())
    return sum(word in _known_names() for word in words) / max(1, len(words))


@cache
def _known_names() -> set[str]:
    """Gather the common names of every country from Faker's lists."""
    from faker.providers import person

    names = set(_TITLES)
    for locale in pkgutil.iter_modules(person.__path__):
        for key, listed in vars(import_module(f"{person.__name__}.{locale.name}").Provider).items():
            if re.search(r"(?:first|last)_(?:romanized_)?names", key) and hasattr(
                listed, "__iter__"
            ):
                names.update(name.casefold() for name in listed if isinstance(name, str))
    return names
