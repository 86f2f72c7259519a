"""What any program needs and no protocol owns: files, documents, quantities and secrets."""
