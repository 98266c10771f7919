"""What has happened lately on all replicas, kept in the store for the console and the admin API.

Each worker's `Journal` writes three things: an entry for each request, counts of its traffic by the minute,
and its own status. `entries`, `traffic` and `status` each have the form of one, and read it back.
"""
