"""`--image`: the target in containers. Imported only when that is asked for."""
