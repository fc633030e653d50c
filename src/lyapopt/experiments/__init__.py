"""The experiments of the two papers, written on the public API."""
