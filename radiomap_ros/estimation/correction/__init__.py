"""HGAT, which corrects the posterior mean, and its training."""
