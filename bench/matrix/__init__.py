"""Every format through every interface, each cell beside its best peer. `make bench` runs it."""
