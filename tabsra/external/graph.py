"""An ONNX file as a function from columns to numbers. Only ONNX's own operators are run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from google.protobuf.message import DecodeError

from tabsra.config.columns import code_as_written
from tabsra.core.errors import InputError
from tabsra.data.reader import fold, label
from tabsra.data.reader.values import TRUTHS
from tabsra.external.vocabulary import Spellings, Vocabulary

#: What the usual converters, and tabsra's own export, call the output that is wanted.
_OUTPUTS = ("probabilities", "output_probability", "score", "variable")
_FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
_ROWS_AT_ONCE, _SILENT = 20_000, 4
#: Where a graph may read weights that are not in it, and that no hash would cover.
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


@dataclass(frozen=True)
class Feed:
    """One of the graph's inputs: a column, or a matrix of `width` columns; 0 is any number."""

    name: str
    dtype: np.dtype
    width: int
    is_matrix: bool

    @property
    def takes_text(self) -> bool:
        return self.dtype.kind == "O"


class Graph:
    """The graph, with one output and for any number of rows."""

    def __init__(self, content: bytes, name: str) -> None:
        model = _parsed(content, name)
        graph, self.name = model.graph, name
        self.producer = f"{model.producer_name} {model.producer_version}".strip()
        #: A classifier's labels, in the order of its probabilities, if the file has them.
        self.classes = _classes(graph)
        self.vocabulary = Vocabulary(_strings(graph))
        constants = {tensor.name for tensor in graph.initializer}
        self.feeds = [_freed(value, name) for value in graph.input if value.name not in constants]
        output = onnx.ValueInfoProto(name=_output(graph, name))
        del graph.output[:], graph.value_info[:]
        graph.output.append(output)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _SILENT  # its messages can quote a cell
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry(_WEIGHTS_FOLDER, os.devnull)
        try:
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise InputError(f"ONNX Runtime cannot load {name}: {error}") from error

    def feeds_of(self, n: int) -> list[Feed]:
        """Return the feed of each of so many columns, in their order."""
        return [feed for feed in self.feeds for _ in range(feed.width or n)]

    def run(self, columns: Sequence[pd.Series], spellings: Spellings) -> np.ndarray:
        """Return each row's outputs, or NaN for a row that the graph cannot take."""
        feeds, arrays = self.feeds_of(len(columns)), {}
        is_fit = np.ones(len(columns[0]), dtype=bool)
        for feed in self.feeds:
            own = [values for values, of in zip(columns, feeds, strict=True) if of is feed]
            read = partial(self.vocabulary.spell, chosen=spellings) if feed.takes_text else numbers
            cells = np.column_stack(list(map(read, own)))
            if feed.dtype.kind in "iub":
                is_fit &= ~np.isnan(cells).any(axis=1)
                cells = np.nan_to_num(cells).round()
            arrays[feed.name] = (cells if feed.is_matrix else cells[:, 0]).astype(feed.dtype)
        rows = np.flatnonzero(is_fit)
        pieces = (rows[i : i + _ROWS_AT_ONCE] for i in range(0, len(rows), _ROWS_AT_ONCE))
        found = [pair for piece in pieces for pair in self._run(arrays, piece)]
        outputs = np.full((len(is_fit), found[0][1].shape[1] if found else 1), np.nan)
        for piece, values in found:
            outputs[piece] = values
        return outputs

    def _run(
        self, arrays: dict[str, np.ndarray], rows: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """One row with a category that an encoder refuses fails all, so a failed run is halved."""
        try:
            (values,) = self._session.run(None, {k: v[rows] for k, v in arrays.items()})
            return [(rows, values.reshape(len(rows), -1))]
        except Exception:
            halves = np.array_split(rows, 2) if len(rows) > 1 else []
            return [pair for half in halves for pair in self._run(arrays, half)]


def numbers(values: pd.Series) -> np.ndarray:
    """Return a column as numbers. Categories count if they are digits, or true and false."""
    if not pd.api.types.is_numeric_dtype(values):
        cells = pd.Categorical(values)
        known = pd.to_numeric([TRUTHS.get(fold(c), c) for c in cells.categories], errors="coerce")
        return np.append(np.asarray(known, dtype=float), np.nan)[cells.codes]
    x = values.to_numpy(dtype=float)
    suspects = np.unique(x[(x < -1e6) & np.isfinite(x)])
    letters = [code for code in suspects if isinstance(code_as_written(code), str)]
    return np.where(np.isfinite(x) & ~np.isin(x, letters), x, np.nan)


def _strings(graph: onnx.GraphProto) -> Iterator[str]:
    """Yield every text that the graph could compare a cell with."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    for texts in (*(a.strings for a in attributes), *(tensor.string_data for tensor in tensors)):
        yield from (text.decode(errors="replace") for text in texts)


def _parsed(content: bytes, name: str) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.input and model.graph.output):
        raise InputError(
            f"{name} is no ONNX model. tabsra unpickles nothing: convert the model with skl2onnx "
            "or onnxmltools, or put its scores in a column and use `kind: scores`."
        )
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise InputError(f"{name} keeps weights in other files. Save it as one file.")
    return model


def _classes(graph: onnx.GraphProto) -> list[str]:
    listed = [
        [text.decode() for text in attribute.strings] or list(map(str, attribute.ints))
        for node in graph.node
        for attribute in node.attribute
        if attribute.name.startswith("classlabels")
    ]
    listed += [
        list(map(label, onnx.numpy_helper.to_array(tensor).ravel()))
        for tensor in graph.initializer
        if tensor.name == "classes"
    ]
    return listed[-1] if listed else []


def _freed(value: onnx.ValueInfoProto, name: str) -> Feed:
    """Describe an input, and let it take any number of rows: many exports say one."""
    tensor = value.type.tensor_type
    if len(dims := tensor.shape.dim) not in (1, 2):
        raise InputError(f"The input {value.name!r} of {name} is no column, and no table.")
    dims[0].dim_param = "rows"
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return Feed(value.name, dtype, dims[1].dim_value if dims[1:] else 1, len(dims) == 2)


def _output(graph: onnx.GraphProto, name: str) -> str:
    """Name the tensor with the probabilities or predictions, before it is zipped into dicts."""
    zipped = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "ZipMap"}
    found = [
        o.name for o in graph.output if o.name in zipped or o.type.tensor_type.elem_type in _FLOATS
    ]
    if not found:
        raise InputError(f"{name} gives labels only. Export it with its probabilities.")
    wanted = next((own for own in _OUTPUTS if own in found), found[0])
    return str(zipped.get(wanted, wanted))
