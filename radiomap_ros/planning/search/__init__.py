"""The certified search over a declared family of routes."""
