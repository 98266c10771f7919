"""What the gateway tells its operator: one record per request, as a log line and as metrics."""
