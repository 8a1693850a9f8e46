"""An array that takes NumPy's calls, and passes them on to an array API that records them."""

from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

#: The array API's names, where NumPy's differ.
_NAMES = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "bitwise_xor": "logical_xor"}


class Traced(NDArrayOperatorsMixin):
    """Stands for the values of any number of cases, which lie along its last axis."""

    def __init__(self, xp: Any, array: Any) -> None:
        self.xp, self.array = xp, array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None) -> Any:
        if ufunc.__name__ == "expit":  # written so that it cannot overflow
            return 1 / (1 + np.exp(np.clip(-self, -700, 700)))
        return self._call(_NAMES.get(ufunc.__name__, ufunc.__name__), *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.count_nonzero:  # for some case, any mask may be true
            return 1
        if function is np.clip:
            return np.minimum(np.maximum(*args[:2]), args[2])
        return self._call(function.__name__, *args, **kwargs)

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index, ...)
        return type(self)(self.xp, self.array[index])

    def nonzero(self) -> tuple[np.ndarray]:
        """Along the first axis, each may be true for some case."""
        return (np.arange(self.shape[0]),)

    def reshape(self, shape: tuple[int, ...]) -> Self:
        return self._call("reshape", self, shape)

    def take(self, indices: np.ndarray, axis: int) -> Self:
        return self._call("take", self, indices, axis=axis)

    def astype(self, dtype: type, order: str = "C") -> Self:
        return self._call("astype", self, getattr(self.xp, np.dtype(dtype).name))

    def sum(self, axis: int | tuple[int, ...], keepdims: bool = False) -> Self:
        return self._call("sum", self, axis=axis, keepdims=keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Self:
        return self._call("max", self, axis=axis, keepdims=keepdims)

    def min(self, axis: int) -> Self:
        return self._call("min", self, axis=axis)

    def any(self, axis: int) -> Self:
        return self._call("any", self, axis=axis)

    def _call(self, name: str, *args: Any, **options: Any) -> Self:
        return type(self)(self.xp, getattr(self.xp, name)(*map(self._bare, args), **options))

    def _bare(self, value: Any) -> Any:
        if isinstance(value, Traced):
            return value.array
        if isinstance(value, np.generic):
            return value.item()
        return self.xp.asarray(value) if isinstance(value, np.ndarray) else value
