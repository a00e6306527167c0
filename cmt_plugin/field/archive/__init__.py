"""Detection over whole archives: listing, recording progress, and writing."""
