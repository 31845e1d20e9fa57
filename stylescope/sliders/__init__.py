"""Vectors that push a model's style: fitting them, reading them from runs, their fluent limits, and export."""
