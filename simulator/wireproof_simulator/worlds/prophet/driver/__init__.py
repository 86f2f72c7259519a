"""Prophet as the stores reach it: the reference core on simulated machines, and the heartbeats on the way there."""
