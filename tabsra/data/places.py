"""Which inputs say where a person lives."""

import re

from tabsra.data.roles import words_of
from tabsra.data.schema import Column

_PLACE = re.compile(
    r"\b(?:post(?:al)? ?code\w*|zip ?(?:code)?\d?|plz|postleitzahl|eircode|outcode|census|tract"
    r"|[lm]soa|msa|fips|geo(?:hash|code|graphy)?|lat(?:itude)?|lon(?:gitude)?|lng|neighbou?rhood"
    r"|(?:addr(?:ess)?|home|property|residence|resident) (?:state|area|country))\b"
)
#: As numbers, these are often of something else: a floor's area, or years in a town.
_PLACE_IF_CATEGORY = re.compile(
    r"\b(?:city|town|county|district|region|province|borough|municipality|canton|suburb|locality"
    r"|location|area|territory|bundesland)\b"
)
_CODED = re.compile(
    rf"{_PLACE_IF_CATEGORY.pattern} (?:code|id|no|nr|number)$|^(?:region|district)$"
)
#: Postcodes of the UK and Canada, and the first digits of a ZIP code.
_POSTCODE = re.compile(r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{0,2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{3}[xX*]{2}")
_LARGE_STATES, _MOST = {"CA", "TX", "FL", "NY", "PA", "IL", "OH", "NJ", "WA", "MI"}, 0.8


def is_place(name: str, label: str, column: Column) -> bool:
    """Say whether an input's name, label or values are those of a place."""
    patterns = (_PLACE, _CODED if column.is_number else _PLACE_IF_CATEGORY)
    if any(p.search(words_of(text)) for p in patterns for text in (name, label)):
        return True
    values = column.bins.known
    postcodes = sum(bool(_POSTCODE.fullmatch(value)) for value in values)
    return postcodes > _MOST * len(values) or len(_LARGE_STATES & {*values}) >= _MOST * len(
        _LARGE_STATES
    )
