"""An outside Prophet in place of the hosted reference. The simulated stores then run in real time."""
