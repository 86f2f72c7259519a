"""The kinds of fault, what they do to machines while they last, and chaos."""
