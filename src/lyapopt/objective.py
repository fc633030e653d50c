"""A user's NumPy function as the core's objective: flat real vectors, checked outputs, counted calls."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

REFINEMENT = 4.0


class NumpyObjective:
    def __init__(self, fun: Callable[..., Any], jac: Any, args: tuple[Any, ...], x0: ArrayLike) -> None:
        if not (jac is None or isinstance(jac, bool) or callable(jac)):
            raise ValueError(f"jac must be True, a function, or None for finite differences; got {jac!r}")
        start = np.asarray(x0)
        if start.dtype.kind not in "biufc" or start.size == 0:
            raise ValueError(f"x0 must be a non-empty array of numbers, got {start.dtype} of shape {start.shape}")
        single = start.dtype in (np.float32, np.complex64)
        real, complex_ = (np.float32, np.complex64) if single else (np.float64, np.complex128)
        self.fun, self.jac, self.args = fun, jac, args
        self.shape = start.shape
        self.dtype = np.dtype(complex_ if start.dtype.kind == "c" else real)
        self.start = start.astype(self.dtype, order="C").reshape(-1).view(real)
        self.precision = float(np.finfo(real).eps)
        self.gradient_is_free = jac is True
        self.evals_per_gradient = 0 if jac else 2 * self.start.size
        self.fineness = 1.0  # the usual spacing of differences over the one in use
        self.nfev = self.njev = 0

    def unflatten(self, vector: NDArray[Any]) -> NDArray[Any]:
        """A copy, since the caller may keep or change it."""
        return vector.view(self.dtype).reshape(self.shape).copy()

    def value(self, params: NDArray[Any], grad_out: NDArray[Any]) -> float:
        self.nfev += 1
        loss = self.fun(self.unflatten(params), *self.args)
        if self.gradient_is_free:
            try:
                loss, grad = loss
            except (TypeError, ValueError):
                raise ValueError("with jac=True, fun must return (value, gradient)") from None
            self._store(grad, grad_out)
        return float(loss) if isinstance(loss, float) else self._as_float(loss)

    def gradient(self, params: NDArray[Any], grad_out: NDArray[Any]) -> NDArray[Any]:
        if self.evals_per_gradient:
            self._central_differences(params, self._spacing(params), grad_out)
        elif not self.gradient_is_free:
            self._store(self.jac(self.unflatten(params), *self.args), grad_out)
        return grad_out

    def gradient_resolution(self, params: NDArray[Any], loss: float) -> float:
        """The norm below which a gradient from differences is rounding error."""
        return self.precision * abs(loss) * float(np.linalg.norm(0.5 / self._spacing(params)))

    def refine_if_above(self, tolerance: float, params: NDArray[Any], loss: float, grad_out: NDArray[Any]) -> bool:
        """Whether finer differences give a gradient above `tolerance`. If so, they and their gradient take over."""
        finer = np.empty_like(grad_out)
        self._central_differences(params, self._spacing(params) / REFINEMENT, finer)
        if np.linalg.norm(finer) <= tolerance + REFINEMENT * self.gradient_resolution(params, loss):
            return False
        self.fineness *= REFINEMENT
        grad_out[:] = finer
        return True

    @property
    def is_too_fine(self) -> bool:
        """Whether the spacing is down to the last third of a parameter's digits."""
        return bool(self.fineness > self.precision ** (-1 / 3))

    def _as_float(self, loss: Any) -> float:
        array = np.asarray(loss) if not isinstance(loss, tuple) else np.empty(0)
        if array.size != 1 or array.dtype.kind not in "iuf":
            raise ValueError(f"fun must return one real number, or (value, gradient) with jac=True; got {loss!r:.80}")
        self._note_precision(array)
        return float(array.item())

    def _note_precision(self, array: NDArray[Any]) -> None:
        """A float32 model behind float64 parameters rounds as float32 does."""
        if self.nfev == 1 and array.dtype.kind in "fc":
            self.precision = max(self.precision, float(np.finfo(array.dtype).eps))

    def _store(self, grad: ArrayLike, out: NDArray[Any]) -> None:
        self.njev += 1
        array = np.asarray(grad)
        if array.shape != self.shape and (array.size != 1 or out.nbytes != self.dtype.itemsize):
            raise ValueError(f"the gradient (jac) has shape {array.shape}, but x0 has shape {self.shape}")
        if array.dtype != self.dtype:
            if not np.can_cast(array.dtype, self.dtype, "same_kind"):
                raise ValueError(f"the gradient (jac) has dtype {array.dtype}, but x0 has {self.dtype}")
            self._note_precision(array)
        out.view(self.dtype)[:] = array.ravel()

    def _spacing(self, params: NDArray[Any]) -> NDArray[Any]:
        return self.precision ** (1 / 3) / self.fineness * np.maximum(np.abs(params), 1)

    def _central_differences(self, params: NDArray[Any], spacing: NDArray[Any], out: NDArray[Any]) -> None:
        self.njev += 1
        spacing = (np.abs(params) + spacing) - np.abs(params)  # so that both sides round alike
        probe = params.copy()
        for index, (above, below) in enumerate(zip(params + spacing, params - spacing, strict=True)):
            probe[index] = above
            rise = self.value(probe, out)
            probe[index] = below
            out[index] = (rise - self.value(probe, out)) / (above - below)
            probe[index] = params[index]
