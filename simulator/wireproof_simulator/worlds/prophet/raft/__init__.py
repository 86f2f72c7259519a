"""One raft node, the values that it keeps and sends, and its quorums and membership changes as pure functions."""
