"""Figures, drawn without touching pyplot or its settings."""
