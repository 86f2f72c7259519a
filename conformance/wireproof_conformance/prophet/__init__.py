"""The suite for MatrixCube's Prophet placement driver."""
