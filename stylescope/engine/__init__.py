"""Token ids in, float32 NumPy out. `load.load_model` makes a `model.Model`; the rest is private to it."""
