"""The composition suite on real repositories, and its model of the API server beside the real one."""
