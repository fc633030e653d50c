"""Name groups to run only those: commands, numpy, studies, torch, jax."""

import importlib
import sys
import warnings

from benchmarks.timing import best_seconds, print_header, print_row, seconds, use_one_core

use_one_core()
warnings.simplefilter("ignore")

print_header("entry point", "against", "small, ms", "usual, ms", "tenfold, ms", "theirs / ours")
for group in sys.argv[1:] or ("commands", "numpy", "studies", "torch", "jax"):
    module = importlib.import_module(f"benchmarks.entry_points.in_{group}")
    rows: dict[tuple[str, str], list[list[float]]] = {}
    for size in range(3):
        for name, peer, *calls in module.contests(size):
            first = sum(map(seconds, calls))  # also compiles, and fills caches
            rows.setdefault((name, peer), []).append(best_seconds(calls, max(1, min(int(1 / first), 9))))
    for names, times in rows.items():
        ratios = ", ".join(f"{theirs / ours:.2f}" for ours, theirs in times)
        print_row(*names, *(1e3 * ours for ours, _ in times), *[""] * (3 - len(times)), ratios)
