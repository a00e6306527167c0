"""From YAML files and flags to built objects, and their descriptions."""
