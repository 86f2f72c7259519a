"""Rounds of federated learning, on the reference server, clients and tracker."""
