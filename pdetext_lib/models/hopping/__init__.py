"""The shipped network: tensors in, tensors out."""
