"""The invariants and figures. They watch the stores and Prophet, and neither knows of them."""
