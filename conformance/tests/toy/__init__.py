"""A suite for a line-based key-value protocol on plain TCP, with which the engine is tested."""
