"""The shipped model: one network for the whole family of problems."""
