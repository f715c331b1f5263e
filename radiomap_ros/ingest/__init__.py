"""Users' logs, fences and radios, read into the project's types."""
