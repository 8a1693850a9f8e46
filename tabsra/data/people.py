"""Personal names, told by a column's cells."""

import pkgutil
import re
from functools import cache
from importlib import import_module

import pandas as pd

_TITLES = {"mr", "mrs", "ms", "miss", "dr", "herr", "frau", "mme"}
#: A short list of towns or trades can be half surnames, so few single words must nearly all be
#: names. Full names are plainer, and fewer of them tell.
_MIN_NAMES, _FEW_VALUES, _NAME_SHARE, _NEARLY_ALL = 10, 50, 0.55, 0.8
_MIN_FULL_NAMES, _FULL_NAME_SHARE = 3, 0.7
_SAMPLE = 2000
#: In Chinese and Korean, a surname of one character stands right before the given name.
_HAN = r"[\u4e00-\u9fff\uac00-\ud7af]"
_WORD = re.compile(rf"^{_HAN}(?=.{{1,2}}$)|{_HAN}+|[^\W_]{{2,}}")


def holds_names(values: pd.Series) -> bool:
    """Say whether most words in a column of text are given names or surnames."""
    filled = values.dropna()
    counts = filled.iloc[:: max(1, len(filled) // _SAMPLE)].value_counts()
    words = pd.Series([_WORD.findall(cell.casefold()) for cell in counts.index], counts.index)
    are_full = words.map(len).median() >= 2
    if len(counts) < (_MIN_FULL_NAMES if are_full else _MIN_NAMES):
        return False
    share = counts @ words.map(_share_of_names) / counts.sum()
    few = _FULL_NAME_SHARE if are_full else _NEARLY_ALL
    return bool(share > (_NAME_SHARE if len(counts) > _FEW_VALUES else few))


def _share_of_names(words: list[str]) -> float:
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
