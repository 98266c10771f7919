"""Makes a conversation that any client kept, with any vendor, fit for the vendor that gets it next."""
