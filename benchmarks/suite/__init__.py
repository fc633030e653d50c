"""Evaluations and time to a target loss, for lyapopt and its peers. Run `python -m benchmarks.suite --help`.

A solver takes a task, does its compiling, and returns `solve(seed)`, which gives (evaluations, reached the target).
It returns None for a task that it cannot take.
"""
