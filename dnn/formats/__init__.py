"""What is stored or exported: datasets, checkpoints, models and ONNX."""
