"""From users' label files and audio to manifests."""
