"""What the other libraries do for each task, at the best settings that we found."""
