"""Generated request sequences, each judged by a small model of its own."""
