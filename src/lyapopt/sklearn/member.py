"""One network of an ensemble, and its training."""

import dataclasses
import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.core import QuasiNewton, Rule, Status
from lyapopt.core.records import Limits
from lyapopt.core.run import Run
from lyapopt.core.state import export_state
from lyapopt.dense.data import Data
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import Network
from lyapopt.dense.trainer import start_run, train
from lyapopt.outcome import History
from lyapopt.study.metrics import score, score_name
from lyapopt.study.study import outcome_row


def fitted_to_rows(rule: Rule, size: int, rows: int) -> Rule:
    """On few rows an evaluation is so cheap that QuasiNewton's usual memory would cost more than it saves."""
    return QuasiNewton(min(QuasiNewton().slots(size, 8), max(rows // 12, 25))) if rule == QuasiNewton() else rule


@dataclass(frozen=True)
class Member:
    params: NDArray[Any]
    losses: list[float] = field(default_factory=list)  # after each step, over all warm starts
    validation_scores: list[float] = field(default_factory=list)
    row: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    state: dict[str, Any] | None = None


@dataclass(frozen=True)
class Training:
    net: DenseNet
    data: Data
    validation: Data | None
    rule: Rule
    limits: Limits
    patience: int
    keep_state: bool
    cancel: NDArray[np.uint8]

    def __call__(self, member: Member) -> Member:
        began = time.perf_counter()
        network = Network(self.net, self.data, self.cancel)
        run = start_run(self.rule, member.params, member.state, saved=self.keep_state)
        before, resumed_loss = run.point.steps, network.loss(member.params) if member.state else 0.0
        losses, scores = list(member.losses), list(member.validation_scores)
        if self.validation is None:
            run = self._train(network, run, self.limits.max_steps, losses)
            params, status, evals = run.params, run.search.status, run.search.evals
            loss, grad_norm = run.point.loss, run.point.grad_norm
        else:
            run, params, status, evals = self._train_while_validation_improves(network, run, losses, scores)
            loss, gradient = network.loss_and_gradient(params)
            with np.errstate(all="ignore"):
                grad_norm = float(np.linalg.norm(gradient))
        row = outcome_row(status, run.point.steps - before, evals, loss, grad_norm, time.perf_counter() - began)
        # Momentum's loss may rise within a short warm start, but not above that of the whole run's start.
        failed = status == Status.NON_FINITE or not loss <= 2 * max(resumed_loss, run.point.first_loss)
        # After early stopping the state describes a later point than `params`.
        state = export_state(self.rule, run) if self.keep_state and self.validation is None else None
        return Member(params.copy(), losses, scores, row, failed, state)

    def _train(self, network: Network, run: Run, steps: int, losses: list[float]) -> Run:
        limits = self.limits._replace(max_steps=run.point.steps + steps)
        run, rows = train(network, self.rule, limits, run, spacing=1.0)
        losses += History.from_rows(rows).loss[1:].tolist()
        return run

    def _train_while_validation_improves(
        self, network: Network, run: Run, losses: list[float], scores: list[float]
    ) -> tuple[Run, NDArray[Any], int, int]:
        assert self.validation is not None
        held_out = Network(dataclasses.replace(self.net, l2=0), self.validation, self.cancel)
        metric = score_name(self.net, self.validation)
        best, best_loss, waited, evals = run.params.copy(), math.inf, 0, 0
        for _ in range(self.limits.max_steps):
            run = self._train(network, run, 1, losses)
            evals += run.search.evals
            scores.append(score(metric, held_out, run.params))
            waited += 1
            if (loss := held_out.loss(run.params)) < best_loss:
                best, best_loss, waited = run.params.copy(), loss, 0
            if run.search.status != Status.MAX_STEPS:
                break
            if waited > self.patience:
                return run, best, Status.STOPPED, evals
        return run, best, run.search.status, evals
