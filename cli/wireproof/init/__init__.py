"""What `wireproof init` finds in a folder, and the files that it makes of that. It runs none of the folder's code."""
