"""All that concerns users' own recordings. The recipe never imports it."""
