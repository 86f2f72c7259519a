"""The wireproof commands."""
