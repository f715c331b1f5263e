"""The graph network that generates factors, and its training."""
