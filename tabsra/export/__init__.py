"""A model as ONNX or SQL, traced from the code that scores it and checked against that code."""

from tabsra.core.network import silence_onnx_runtime

silence_onnx_runtime()  # ndonnx imports it
