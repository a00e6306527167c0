"""The model: from waveforms to a prediction."""
