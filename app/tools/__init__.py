"""What the gateway knows of a request's tools, and of the ways in which models write calls to them."""
