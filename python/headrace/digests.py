"""What stands for settings and functions in states and job records, and so may never change."""

import hashlib
import json


def digest(value: object) -> str:
    """Stands for a value that JSON can hold."""
    return hashlib.blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()
