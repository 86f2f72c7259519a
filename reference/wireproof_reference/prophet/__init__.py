"""The reference Prophet: a placement driver that speaks the protocol of MatrixCube v0.3.0."""
