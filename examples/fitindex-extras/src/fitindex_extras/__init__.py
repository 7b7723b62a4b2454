"""An index, a pairwise test and an adapter for fitindex."""
