"""A trained model: predicting, reading and filling with it, and keeping it on disk."""
