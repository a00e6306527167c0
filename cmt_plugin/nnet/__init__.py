"""Features, augmentation and networks."""
