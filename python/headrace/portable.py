"""Marks what a worker on another machine may rebuild. `jobs/recipe.py` does that."""


class Portable:
    """Its attributes are all there is to it. Dataclasses, named tuples and enums need no such mark."""
