"""Messages, framing, codecs and plain clients for every protocol."""
