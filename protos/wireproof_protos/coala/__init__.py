"""COALA and EasyFL on the wire: their two dialects, their pickled payloads and a server's settings."""
