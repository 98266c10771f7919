"""Settings: a TOML file, with the environment laid over it."""
