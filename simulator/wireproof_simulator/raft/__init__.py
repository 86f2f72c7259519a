"""Raft's membership changes and quorum arithmetic, as pure functions (Ongaro's thesis, chapter 4)."""
