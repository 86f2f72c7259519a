"""What a run is asked to do: how an option is declared, the common ones, and the files and secrets that they name."""
