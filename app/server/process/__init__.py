"""What runs around the application: the start, several workers, and reloads."""
