"""Which lines of a system prompt matter: rules -> readings -> verdicts -> a shorter prompt."""
