"""From tables and audio files to batches; and soundscape mixing."""
