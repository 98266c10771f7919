"""What requests cost, and whether a client may make another. The server talks to `accounts.Accounts`."""
