"""Geometry: where the sites of a periodic lattice lie in memory, and how a kernel moves among them."""
