"""Start a study ten times, and kill it at a random moment each time. Prints how many starts each left on disk."""

import os
import random
import signal
import sys
import time
from pathlib import Path

from lyapopt import load_study
from tests.study.common import train

OPTIONS = {"max_steps": 1000, "gtol": 0, "method": "adaptive-rmsprop"}

if __name__ == "__main__":
    out, moments = Path(sys.argv[1]), random.Random(0)
    train(starts=1, **OPTIONS)  # the children inherit the compiled engine
    for _ in range(10):
        if not (child := os.fork()):
            train(out, starts=100_000, **OPTIONS)
            os._exit(0)
        time.sleep(moments.uniform(0, 0.9))
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        print(load_study(out).table.index.size if (out / "study.json").exists() else 0)
