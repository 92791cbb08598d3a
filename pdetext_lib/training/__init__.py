"""One training loop for every model, encoder and task."""
