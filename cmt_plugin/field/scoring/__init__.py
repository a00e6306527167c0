"""Scoring any system's saved output against label files."""
