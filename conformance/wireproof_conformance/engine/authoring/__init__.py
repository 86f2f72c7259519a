"""What a suite is written with. `wireproof_conformance.engine` exports the names."""
