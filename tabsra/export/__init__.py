"""A model as ONNX or SQL, traced from the code that scores it and checked against that code."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported, as ndonnx does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
