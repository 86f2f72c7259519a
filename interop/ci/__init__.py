"""The GitHub action, as far as it can be tried without GitHub."""
