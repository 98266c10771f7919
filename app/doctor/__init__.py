"""Says why a stream broke, from the stages that the server runs. Only its commands import this."""
