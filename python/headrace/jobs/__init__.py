"""The job runner, and the output folders that it and `Writer` fill."""
