"""Clusters of real MatrixCube stores, under the real Prophet and under the reference."""
