"""The real vehicle: the link to its autopilot, its position, its battery, and the follower that steers it."""
