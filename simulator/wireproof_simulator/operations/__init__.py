"""What an operator does on purpose: the kinds of operation, how a run carries them out, and chaos."""
