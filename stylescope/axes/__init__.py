"""The style axes in one prompt's samples: cloud, components, poles, names, steering, export and evaluation."""
