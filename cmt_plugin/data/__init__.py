"""Manifests, and from them a checked corpus, its windows and its batches."""
