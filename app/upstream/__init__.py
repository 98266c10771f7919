"""The way to the vendors: who is asked, with which credentials, over which connection."""
