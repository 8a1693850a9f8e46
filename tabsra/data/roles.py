"""Which columns are inputs, and why each other one is not."""

import pkgutil
import re
from collections.abc import Collection
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.data.reader.values import OPAQUE

NOT_READ = "the model’s file does not take it"
_ID = re.compile(
    r"^(?:id|unnamed)\b|\b(?:uu|gu|customer|cust|client|loan|user|account|member|policy)?id$"
    r"|^id(?:pol|cust|client|loan|contract)\w*$|\b(?:iban|ssn)$"
    r"|^(?:customer|client|borrower|applicant|account)$"
)
_NUMBERING = re.compile(r"\b(?:no|nr|num|ref|reference|key|phone|mobile)$|number$|nummer$")
_HOLDER = re.compile(r"customer|cust\b|client|member|borrower|applicant|account|acct|loan|kunde")
_PERSONAL = re.compile(
    r"^(?:(?:first|last|full|given|family|middle|maiden|customer|applicant|borrower|client) ?)?"
    r"name$|\b(?:surname|forename|e ?mail|phone|telephone|mobile|address|street)\b"
)
_ONLY_PEOPLE = re.compile(
    r"\b(?:first|last|full|given|family|middle|maiden|sur|fore|vor|nach) ?name"
)
#: Places, trades and makes often bear people's names.
_NO_PEOPLE = re.compile(
    r"\b(?:city|town|county|district|region|state|province|branch|occupation|job|profession|product"
    r"|brand|make)$"
)
_AMOUNT = re.compile(
    r"income|salary|amount|amt|balance|price|value|revenue|turnover|sales|limit|asset|debt|cost|pay"
)
_PROTECTED = re.compile(
    r"\b(?:sex|gender|race|racial|ethnic\w*|religio\w*|marital\w*|civil ?status|marriage|married"
    r"|nationality|citizen\w*|foreign worker|native country|national origin|disab\w+|pregnan\w+"
    r"|birth\w*|dob|geography|orientation|hispan\w*|latin[oax]|afam|african american|geschlecht"
    r"|familienstand)\b"
    # These words name a group only when they stand alone: "single premium" does not.
    r"|^(?:is )?(?:(?:fe)?male|wom[ae]n|(?:non ?)?white|black|asian|minority|single|divorced"
    r"|widow(?:ed)?)$"
)
#: Words that may stand beside "age" in the name of a person's age, and not of an account's.
_BESIDE_AGE = re.compile(
    r"applicant|borrower|cust(?:omer)?|client|person|driv(?:er)?|(?:policy)?holder|insured|member"
    r"|main|primary|co|current|of|the|s|in|y(?:ea)?rs?|band|group|cat(?:egory)?|class|bucket|bin|range"
)
_BIRTH = re.compile(r"\b(?:birth\w*|born|dob|yob)\b")
_TITLES = {"mr", "mrs", "ms", "miss", "dr", "herr", "frau", "mme"}
#: A short list of towns or trades can be half surnames, so few single words must nearly all be
#: names. Full names are plainer, and fewer of them tell.
_MIN_NAMES, _FEW_VALUES, _NAME_SHARE, _NEARLY_ALL = 10, 50, 0.55, 0.8
_MIN_FULL_NAMES, _FULL_NAME_SHARE = 3, 0.7
_SAMPLE = 2000
#: In Chinese and Korean, a surname of one character stands right before the given name.
_HAN = r"[\u4e00-\u9fff\uac00-\ud7af]"
_WORD = re.compile(rf"^{_HAN}(?=.{{1,2}}$)|{_HAN}+|[^\W_]{{2,}}")


def words_of(name: str) -> str:
    """Split CustomerId, customer_id and 'Customer ID' into the same lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def is_age(name: str) -> bool:
    """Say whether the name is that of a person's age."""
    words = re.sub(r"\bat \w+", "", words_of(name)).split()
    return "age" in words and all(w == "age" or _BESIDE_AGE.fullmatch(w) for w in words)


def is_birth(name: str) -> bool:
    """Say whether the name is that of a date or year of birth."""
    return bool(_BIRTH.search(words_of(name))) and not re.search("country|place", name.lower())


def seems_protected(name: str) -> bool:
    """Say whether the name suggests a ground on which the law forbids discrimination."""
    return is_age(name) or bool(_PROTECTED.search(words_of(name)))


def named_like_id(name: str) -> bool:
    """Say whether the name alone suggests an identifier."""
    return bool(_ID.search(words_of(name)))


def seems_id(values: pd.Series) -> bool:
    """Say whether a column numbers or names the rows, rather than describing them."""
    filled = values.dropna()
    if len(filled) < 20 or pd.api.types.is_datetime64_any_dtype(values):
        return False
    name, is_number = str(values.name), pd.api.types.is_numeric_dtype(values)
    if is_number and not named_like_id(name) and (filled != np.floor(filled)).any():
        return False
    distinct = filled.nunique()
    is_serial = _NUMBERING.search(words_of(name)) and (
        filled.min() >= 1000 if is_number else _HOLDER.search(words_of(name))
    )
    if distinct > min(20, len(filled) / 2) and (named_like_id(name) or is_serial):
        return True
    if distinct < 0.9 * len(filled):
        return False
    if not is_number:
        return _words_per_cell(filled) < 2
    counts_rows = filled.max() - filled.min() < 1.1 * len(filled)
    return bool(counts_rows or (_has_fixed_length(filled) and not _AMOUNT.search(name.lower())))


def _has_fixed_length(numbers: pd.Series) -> bool:
    """Tell long numbers that fill their digits' whole range, or share their first digit."""
    low, high = numbers.min(), numbers.max()
    digits = np.floor(np.log10(max(low, 1))) + 1
    return bool(digits >= 8 and high < 10**digits and not 1.2 < high / low < 8)


def why_unfit(values: pd.Series) -> str | None:
    """Say why a column cannot be an input, if it cannot."""
    if not values.count():
        return "it has no values"
    if pd.api.types.is_datetime64_any_dtype(values):
        return "it is a date, and future dates are unlike those seen in training"
    if not pd.api.types.is_numeric_dtype(values) and (values == OPAQUE).any():
        return "it holds lists, records or bytes"
    if seems_id(values):
        return "it looks like an identifier"
    if pd.api.types.is_numeric_dtype(values):
        return None
    distinct, words = values.nunique(), words_of(str(values.name))
    if _ONLY_PEOPLE.search(words) or (not _NO_PEOPLE.search(words) and holds_names(values)):
        return "it looks like people's names"
    if distinct > 50 and _PERSONAL.search(words):
        return "it looks like a name or a contact detail"
    if distinct > 50 and (distinct > values.count() / 2 or _words_per_cell(values.dropna()) > 5):
        return "it looks like free text"
    return None


def set_aside(
    frame: pd.DataFrame, project: Project, expected: Collection[str], read: Collection[str] = ()
) -> dict[str, str]:
    """Give the reason for each column that is not an input.

    `expected` holds the suite's columns. With a suite, a column that was never reviewed
    never slips into an unattended retraining. A model's file settles what is `read`.
    """
    model, incumbent = project.model, project.incumbent
    roles = {
        project.id: "it identifies the case",
        project.group: "it identifies the customer",
        project.time: "it dates the case",
        project.count: "it gives the number of cases in each row",
        project.weight: "it gives each row's weight",
        project.exposure: "it is the exposure: predictions are per unit of it",
        incumbent.column if incumbent else None: "it is the score of the model in use today",
        model.marker.column if model.marker else None: "it marks the test rows",
    }
    reasons = {}
    for name, values in frame.drop(columns=project.target).items():
        if name in read or name == model.column:
            continue
        if name in roles:
            reasons[name] = roles[name]
        elif name in project.protected and name not in project.allow_protected:
            which = "the models beside it" if model.column else "the model"
            reasons[name] = f"it is protected: audited, but kept out of {which}"
        elif read:
            reasons[name] = NOT_READ
        elif name in project.drop:
            reasons[name] = why_unfit(values) or "the project file drops it"
        elif expected and name not in expected:
            reasons[name] = "it is new: the expectation suite does not list it"
        elif name not in project.categories and (why := why_unfit(values)):
            reasons[name] = why
    return reasons


def _words_per_cell(filled: pd.Series) -> float:
    return float(filled.head(1000).str.count(" ").median()) + 1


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
