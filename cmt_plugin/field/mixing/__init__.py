"""Soundscapes from a bank of isolated sounds."""
