"""The server suite, which plays the driver, the clients and the tracker."""
