"""MatrixCube's Prophet and its Go client."""
