"""Running an exported model in onnxruntime."""

import numpy as np
import onnx
import pandas as pd
import pytest


def to_input_array(values, input_type):
    """Return a pandas column as the tensor that an exported model expects."""
    if input_type == "tensor(string)":
        return values.astype(object).fillna("").astype(str).to_numpy(object)
    if values.dtype.kind == "M":
        values = values - pd.Timestamp(0, tz=values.dt.tz)
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    return values.to_numpy(np.float64, na_value=np.nan)


def run_onnx(onnx_model, X):
    """Check `onnx_model`, and return its outputs on the frame X by name."""
    onnxruntime = pytest.importorskip("onnxruntime")
    onnx.checker.check_model(onnx_model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_model.SerializeToString(), options)
    inputs = {
        value.name: to_input_array(X[value.name], value.type) for value in session.get_inputs()
    }
    names = [value.name for value in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))
