"""An XR's life, played against its functions and a model of the cluster."""
