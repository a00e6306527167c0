"""From cmt.yaml, a preset, a user's file and flags to one YAML text."""
