"""From evidence to factors: the priors, their selection, and the two networks."""
