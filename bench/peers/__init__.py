"""The readers that Headrace is compared with: one module for each library."""
