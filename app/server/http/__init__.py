"""What stock uvicorn lacks: limits on slow or silent clients, and a shutdown that cuts no answer silently."""
