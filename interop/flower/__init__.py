"""The simulator's federated strategies beside Flower's."""
