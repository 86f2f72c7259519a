"""`--image` on a real container engine."""
