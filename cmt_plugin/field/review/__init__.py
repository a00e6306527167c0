"""Finding what a user should listen to, and the page on which to mark it."""
