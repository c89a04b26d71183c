"""The messages and tensors of the Open Inference Protocol (KServe v2)."""
