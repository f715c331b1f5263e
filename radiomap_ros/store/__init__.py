"""The journal and the run folder."""
