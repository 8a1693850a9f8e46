"""Models from elsewhere, behind the model protocols: a column of scores, or an ONNX file."""

from tabsra.core.network import silence_onnx_runtime

silence_onnx_runtime()
