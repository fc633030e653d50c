"""Every public entry point on a small input, a usual one, and one ten times as large."""
