"""What is known of vendors and models, as data."""
