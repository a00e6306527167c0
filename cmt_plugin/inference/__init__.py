"""A trained model: its folder, the detector and its output."""
