"""An array API whose elements are SQL expressions or constants.

What does not depend on a case is worked out at once, and equal expressions are one object.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tabsra.export.expressions import Term

#: Operands in one chain or call. Databases limit the depth of an expression, and its arguments.
_GROUP = 40
#: Each function's SQL, and the value of its last operand that changes nothing.
_OPERATIONS: dict[str, tuple[str, Any]] = {
    "subtract": ("({} - {})", 0),
    "divide": ("({} / ({}))", 1),
    "negative": ("(0 - {})", None),
    "greater": ("({} > {})", None),
    "equal": ("({} = {})", None),
    "logical_xor": ("({} <> {})", False),
    "tanh": ("TANH({})", None),
}
#: For those with any number of operands: the start, the separator, and the neutral value.
_CHAINS: dict[str, tuple[str, str, Any]] = {
    "add": ("(", " + ", 0),
    "maximum": ("GREATEST(", ", ", -math.inf),
    "minimum": ("LEAST(", ", ", math.inf),
    "logical_and": ("(", " AND ", True),
    "logical_or": ("(", " OR ", False),
}


class Terms:
    """The namespace. It has only what the runtime and the judge use."""

    float32 = float64 = float
    reshape, take = staticmethod(np.reshape), staticmethod(np.take)

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Term] = {}
        for name in _OPERATIONS:
            setattr(
                self, name, np.frompyfunc(partial(self._operation, name), getattr(np, name).nin, 1)
            )
        for name in _CHAINS:
            setattr(self, name, np.frompyfunc(partial(self._chain, name), 2, 1))
        for name, chain in {
            "sum": "add",
            "max": "maximum",
            "min": "minimum",
            "any": "logical_or",
        }.items():
            setattr(self, name, partial(self._reduce, chain))
        self.multiply, self.where = (
            np.frompyfunc(self._times, 2, 1),
            np.frompyfunc(self._case, 3, 1),
        )
        self.exp = np.frompyfunc(self._exp, 1, 1)

    def asarray(self, array: np.ndarray) -> np.ndarray:
        """Keep indices as they are, and of single precision only the digits that it has."""
        numbers = array.astype(str).astype(float) if array.dtype == np.float32 else array
        return array if array.dtype.kind == "i" else numbers.astype(object)

    def astype(self, array: np.ndarray, dtype: type) -> np.ndarray:
        """All numbers are in double precision."""
        return array

    def matmul(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return self._reduce("add", self.multiply(left[..., None], right[..., None, :, :]), -2)

    def sort(self, array: np.ndarray, axis: int) -> np.ndarray:
        """Swap neighbours that are out of order, as often as there are elements."""
        array = np.moveaxis(array.copy(), axis, 0)
        for turn in range(len(array)):
            low, high = array[turn % 2 : -1 : 2], array[turn % 2 + 1 :: 2]
            low[:], high[:] = self.minimum(low, high), self.maximum(low, high)  # type: ignore[attr-defined]
        return np.moveaxis(array, 0, axis)

    def cumulative_sum(self, array: np.ndarray, axis: int) -> np.ndarray:
        return np.asarray(self.add.accumulate(array, axis))  # type: ignore[attr-defined]

    def _term(self, text: str, *operands: Any) -> Term:
        if (key := (text, *operands)) not in self._known:
            self._known[key] = Term(text, *operands)
        return self._known[key]

    def _operation(self, name: str, *operands: Any) -> Any:
        text, neutral = _OPERATIONS[name]
        if not _vary(operands):
            return getattr(np, name)(*operands).item()
        if name == "subtract" and operands[0] is operands[1]:
            return 0.0
        return operands[0] if operands[-1] == neutral else self._term(text, *operands)

    def _chain(self, name: str, *operands: Any) -> Any:
        start, separator, neutral = _CHAINS[name]
        terms = [operand for operand in operands if isinstance(operand, Term)]
        fixed = (operand for operand in operands if not isinstance(operand, Term))
        constant = np.asarray(reduce(getattr(np, name), fixed, neutral)).item()
        if not terms or (isinstance(neutral, bool) and constant != neutral):
            return constant
        if len(terms) > _GROUP:
            terms = [
                self._chain(name, *terms[i : i + _GROUP]) for i in range(0, len(terms), _GROUP)
            ]
        terms += [constant] * (constant != neutral)
        text = f"{start}{separator.join(['{}'] * len(terms))})"
        return self._term(text, *terms) if terms[1:] else terms[0]

    def _reduce(
        self, name: str, array: np.ndarray, axis: Any, keepdims: bool = False
    ) -> np.ndarray:
        axes = np.atleast_1d(axis).tolist()
        last = np.moveaxis(array, axes, range(-len(axes), 0))
        found = np.empty(last.shape[: -len(axes)], object)
        for index in np.ndindex(found.shape):
            found[index] = self._chain(name, *last[index].flat)
        return np.expand_dims(found, axes) if keepdims else found

    def _times(self, left: Any, right: Any) -> Any:
        if not _vary((left, right)):
            return left * right
        if 0 in (left, right):
            return 0.0
        if 1 in (left, right):
            return right if left == 1 else left
        return self._term("{} * {}", left, right)

    def _case(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if not isinstance(condition, Term) or then == otherwise:
            return then if condition else otherwise
        return self._term("CASE WHEN {} THEN {} ELSE {} END", condition, then, otherwise)

    def _exp(self, x: Any) -> Any:
        """PostgreSQL takes an underflow for an error."""
        return self._term("EXP({})", self._chain("maximum", x, -700)) if _vary([x]) else math.exp(x)


def _vary(operands: Sequence[Any]) -> bool:
    return any(isinstance(operand, Term) for operand in operands)
