"""What a run leaves behind: the gate, reports, the baseline and saved failures."""
