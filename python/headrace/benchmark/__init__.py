"""The parts of `headrace.bench`: one accelerator's run, the ways to start several, and their results."""
