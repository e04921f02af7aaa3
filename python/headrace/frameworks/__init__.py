"""What ties loaders to PyTorch and JAX. A module here imports its framework only when it is used."""
