"""Model selection: backward, forward and stepwise search, and best subsets."""
