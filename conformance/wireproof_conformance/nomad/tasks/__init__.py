"""Runs tasks of our own on a driver, and sees what they do."""
