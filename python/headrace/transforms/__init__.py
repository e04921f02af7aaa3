"""Runs a function on a loader's batches, on threads or in processes, and ahead of the loop."""
