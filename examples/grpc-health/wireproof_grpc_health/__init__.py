"""A wireproof suite for the gRPC health checking protocol."""
