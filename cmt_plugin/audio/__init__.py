"""Decoding any audio or video file."""
