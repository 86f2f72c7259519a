"""The simulated stores: their disks, their replicas, and what they do for Prophet."""
