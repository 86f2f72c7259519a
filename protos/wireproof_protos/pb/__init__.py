"""Message classes, one module for each .proto file. protos/generate.py writes them."""
