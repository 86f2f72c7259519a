"""The one way in which composing stops."""


class ComposeError(Exception):
    """Becomes a FATAL result. The message is for the author of the Composition."""
