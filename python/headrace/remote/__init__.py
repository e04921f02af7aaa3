"""The client libraries behind URLs. The engine merges, schedules, retries and caches their requests."""
