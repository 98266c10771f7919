"""All vendor knowledge, and the types that it speaks in. Internal, and it never imports `app`."""
