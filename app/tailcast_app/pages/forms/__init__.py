"""Forms: what they show, how their entries are read, and what they then do."""
