"""Sound event detection: data, encoders, models, training and scoring."""
