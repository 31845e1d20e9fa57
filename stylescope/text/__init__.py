"""What can be counted in a text with no model: stylometrics and surface features."""
