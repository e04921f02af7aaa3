"""The job behind `dedup`. `job.py` gives its stages."""
