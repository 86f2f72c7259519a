"""From files and folders to cases, and from a case to what is played."""
