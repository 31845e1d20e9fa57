"""Vectors that push a model's style: reading them from runs, their fluent limits, steering and export."""
