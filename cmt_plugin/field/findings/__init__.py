"""From detections to counts: how many, when and where."""
