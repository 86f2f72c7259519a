"""wireproof itself, installed outside the checkout."""
