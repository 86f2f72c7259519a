"""The composition suite: what Crossplane would make of a Composition with its functions."""
