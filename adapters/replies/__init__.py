"""What holds for the replies of every protocol."""
