"""Whether stated importances can be believed, and what changed between versions."""
