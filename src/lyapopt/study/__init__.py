"""Many runs: the runner, the results and their plots."""
