"""Evaluations and time to a target loss, for every front end and its peers."""
