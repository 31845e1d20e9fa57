"""What a style prompt does: `sweep` for many wordings, `compare` for one or two."""
