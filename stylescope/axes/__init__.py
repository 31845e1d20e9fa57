"""The style axes in one prompt's samples: cloud, components, poles, names and evaluation."""
