"""From a trained model to a base station: ONNX, O-RAN quotas and measurement reports."""
