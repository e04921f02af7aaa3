"""The client libraries behind remote sources. The engine merges, schedules, retries and caches their requests."""
