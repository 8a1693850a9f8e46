"""A model as an ONNX graph, with one input of shape (cases,) for each column."""

import re
from collections.abc import Container, Mapping
from functools import partial
from typing import Any

import ndonnx as ndx
import numpy as np
import onnx.helper
import onnxruntime
import pandas as pd
from spox.opset.ai.onnx.v21 import regex_full_match

from tabsra.data.reader.columns import LARGEST
from tabsra.export.outputs import Words, outputs
from tabsra.export.spellings import spellings
from tabsra.export.traced import Traced
from tabsra.scoring.judge import Judge
from tabsra.scoring.pieces import Lines, Pieces

_SPACE = r"[\s\p{Z}]"


class OnnxExport:
    """The file's bytes, and the means to run them."""

    target, engine = "ONNX", f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, judge: Judge, about: Mapping[str, object]) -> None:
        kinds = {p.name: ndx.float64 if p.column.is_number else ndx.utf8 for p in judge.pieces}
        inputs = {name: ndx.argument(shape=("cases",), dtype=kind) for name, kind in kinds.items()}
        located = [_locate(pieces, inputs[pieces.name]) for pieces in judge.pieces]
        results = {k: _array(v) for k, v in outputs(judge, partial(_look_up, located)).items()}
        #: The graph's name for each input. It has one set of names for inputs and outputs.
        self.names = {name: f"{name}_input" if name in results else name for name in inputs}
        model = ndx.build({self.names[name]: x for name, x in inputs.items()}, results)
        onnx.helper.set_model_props(model, {key: str(value) for key, value in about.items()})
        self.content: bytes = model.SerializeToString()

    def run(self, cases: pd.DataFrame) -> pd.DataFrame:
        """Return the outputs, with a missing value for an empty text."""
        session = onnxruntime.InferenceSession(self.content, providers=["CPUExecutionProvider"])
        feed = {
            name: x.to_numpy()
            if (x := cases[own]).dtype == float
            else x.fillna("").to_numpy(object)
            for own, name in self.names.items()
        }
        names = [output.name for output in session.get_outputs()]
        return pd.DataFrame(dict(zip(names, session.run(names, feed), strict=True))).replace(
            "", None
        )


def _locate(pieces: Pieces, x: ndx.Array) -> tuple[ndx.Array, ndx.Array | None]:
    """Return each case's piece and, for a number, its value made finite."""
    if pieces.column.is_number:
        passed = ndx.astype(x[:, None] >= ndx.asarray(np.array(pieces.edges)), ndx.int32)
        piece = ndx.where(ndx.isnan(x), pieces.missing, ndx.sum(passed, axis=1))
        return piece, ndx.where(ndx.abs(x) <= LARGEST, x, 0.0)
    # One pattern for each binary digit of the piece's number, however many categories there are.
    known, piece = spellings(pieces), ndx.asarray(0)
    for digit in (1 << place for place in range(pieces.missing.bit_length())):
        if texts := [text for text, own in known.items() if own & digit]:
            words = "|".join(_pattern(text, known) for text in texts)
            found = regex_full_match(x.unwrap_spox(), pattern=f"(?i){_SPACE}*(?:{words}){_SPACE}*")
            piece = piece + digit * ndx.astype(ndx.asarray(found), ndx.int64)
    return piece, None


def _pattern(text: str, known: Container[str]) -> str:
    """Allow any spacing and, after a whole number, the zeros of a column of decimals."""
    is_whole = text.removeprefix("-").isdecimal() and f"{text}.000" not in known
    return f"{_SPACE}+".join(map(re.escape, text.split(" "))) + r"(?:\.0{3,})?" * is_whole


def _look_up(located: list[tuple[ndx.Array, ndx.Array | None]], tables: list[Lines]) -> Traced:
    channels = []
    for (piece, x), lines in zip(located, tables, strict=True):
        origin, value, slope = (ndx.take(ndx.asarray(part), piece, axis=-1) for part in lines)
        channels.append(
            value + slope * (x - origin) if x is not None and lines.slope.any() else value
        )
    return Traced(ndx, ndx.stack(channels, axis=1))


def _array(column: Any) -> ndx.Array:
    if not isinstance(column, Words):
        return column.array
    texts = ndx.asarray(np.array([text or "" for text in column.texts]))
    return ndx.take(texts, ndx.astype(column.position.array, ndx.int64))
