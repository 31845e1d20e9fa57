"""`stylescope serve`: a playground for sliders, and an OpenAI-compatible API."""
