"""Files and pages from a `RadioMap`."""
