"""From a trained model to a gNB: ONNX, O-RAN quotas and measurement reports."""
