"""What `headrace tune` is made of: the sample, the sweep, the statistics and the reports."""
