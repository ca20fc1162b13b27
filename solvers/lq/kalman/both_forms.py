"""A whole series: the covariance form wherever it is accurate, and square roots everywhere else."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.validate import Floats
from bellproof.solvers.lq.kalman import covariance_form, root_form, roots
from bellproof.solvers.lq.kalman.mean_steps import Model, Run, count_alike, new_anchor, new_update

IMPOSSIBLE = (
    "{} is impossible under the model: C P C' + V is singular, and the reading lies outside its range. "
    "Give the sensors some noise in V."
)
OVERFLOW = "The estimate overflows floating point{}. Rescale the problem, or observe its unstable modes."
SLICE_WORK = 10**8
"""About how many multiplications pass between looks at Ctrl-C."""
FIRST_WAIT = 8
"""The roots take this many steps before the covariances are tried again, and more if these soon fail."""


class Passes:
    """The forward pass, and the backward one if `smooth`. They leave their results in `run`."""

    def __init__(self, model: Model, y: Floats, mean: Floats, cov: Floats, smooth: bool) -> None:
        self.model, self.cov, self.smooth = model, cov, smooth
        T, p, n = self.T, self.p, self.n = *y.shape, len(mean)
        self.run = Run(
            observations=y,
            ahead=np.zeros(T, np.int64),
            reused=np.zeros(T, np.int64),
            means=np.empty((T, n)),
            covariances=np.empty((T, n, n)),
            surprises=np.empty((T if smooth else 1, p)),
            log_densities=np.empty(T),
            peak=np.zeros(2),
        )
        self.run.means[0] = mean
        if len(model.A) == len(model.C) == len(model.W) == len(model.V) == 1:
            count_alike(y, self.run.ahead)
        self.length = max(1, SLICE_WORK // (n + p + 4) ** 3)
        self.progress = Progress("Smoothing" if smooth else "Filtering", 3 * T if smooth else T)
        self.room = covariance_form.new_room(model)
        self.room.P[:] = cov

    def estimate(self) -> Run:
        """Take every step."""
        with self.progress:
            return self._smooth() if self.smooth else self._filter()

    def _filter(self) -> Run:
        t, wait = 0, FIRST_WAIT
        while t < self.T and (reached := self._covariances_forward(t)) < self.T:
            if reached > t:
                self.roots.state.U[:] = roots.root(self.room.P)
            if reached > t + 8 * FIRST_WAIT:
                wait = FIRST_WAIT
            t, wait = self._roots_forward(reached, reached + wait), 4 * wait
        if t:
            self.roots.clear_doubt(self.run)
        return self.run

    def _smooth(self) -> Run:
        """Roots up to some step, and covariances from there to the end: only that join is accurate."""
        run, t, wait = self.run, 0, FIRST_WAIT
        posterior: tuple[Floats, Floats] = np.zeros(self.n), np.eye(self.n)
        while t < self.T:
            mean, peak = run.means[t].copy(), run.peak.copy()
            reached = self._covariances_forward(t)
            if reached == self.T and (adjoint := self._covariances_backward(t)):
                if not t:
                    return run
                if join := covariance_form.whitened(self.roots.state.U, adjoint):
                    posterior = join
                    break
            run.means[t], run.peak[:] = mean, peak
            t, wait = self._roots_forward(t, reached + wait), 4 * wait
        n, p, form = self.n, self.p, self.roots
        update, room = new_update(n + p, p + 2 * n, p), root_form.new_room(n, p, record=True)
        arguments = (
            form.model,
            run,
            update,
            room,
            new_anchor(n),
            form.state,
            root_form.new_posterior(*posterior),
        )
        for start, stop in self._backwards(0, t):
            root_form.backward(*arguments, start, stop)
        if not np.isfinite(run.means).all():
            raise ValueError(OVERFLOW.format(" in smoothing"))
        form.clear_doubt(run)
        return run

    @functools.cached_property
    def roots(self) -> "_Roots":
        """Made only if a step needs them."""
        return _Roots(self.model, self.cov)

    def _forward(self, kernel: Callable[..., int], t: int, stop: int) -> int:
        """Call a form's kernel on slices of the steps from t. Returns the first step that it didn't take."""
        while t < stop:
            end = min(t + self.length, stop)
            reached = kernel(t, end, self.smooth)
            if reached < 0:
                step = -1 - reached
                if np.isfinite(self.run.means[step]).all():
                    raise ValueError(IMPOSSIBLE.format(f"observations[{step}]"))
                raise ValueError(OVERFLOW.format(f" at step {step}"))
            self.progress.advance(reached - t)
            if reached < end:
                return reached
            t = end
        return t

    def _backwards(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        for end in range(stop, start, -self.length):
            yield (begin := max(start, end - self.length)), end
            self.progress.advance(2 * (end - begin))

    def _covariances_forward(self, t: int) -> int:
        if self.run.reused[t] or not covariance_form.is_sound(self.room):
            return t
        update = new_update(self.p, self.p + self.n, self.p)
        arguments = self.model, self.run, update, self.room, new_anchor(self.n)
        return self._forward(functools.partial(covariance_form.forward, *arguments), t, self.T)

    def _covariances_backward(self, t: int) -> covariance_form.Adjoint | None:
        n, p = self.n, self.p
        z = covariance_form.last_adjoint(n, p)
        arguments = self.model, self.run, new_update(p, p + 2 * n, p), self.room, new_anchor(n), z
        accurate = all(covariance_form.backward(*arguments, *part) for part in self._backwards(t, self.T))
        return z if accurate and np.isfinite(self.run.means[t:]).all() else None

    def _roots_forward(self, t: int, stop: int) -> int:
        form = self.roots
        arguments = form.model, self.run, form.update, form.room, new_anchor(self.n), form.state
        t = self._forward(functools.partial(root_form.forward, *arguments), t, min(stop, self.T))
        roots.square(form.state.U, self.room.P, form.room.square, form.room.scratch)
        return t


class _Roots:
    """The model with roots for W and V, and what the square-root form carries from step to step."""

    def __init__(self, model: Model, cov: Floats) -> None:
        p, n = model.C.shape[1:]
        U, W_root, V_root = map(roots.root, (cov, model.W, model.V))
        noise, doubt = root_form.noise_level(V_root), root_form.doubt_level(U, W_root, V_root)
        self.model = model._replace(W=W_root, V=V_root)
        self.state = root_form.State(U, np.empty((n, n)), noise, doubt, np.array([root_form.NEVER]))
        self.update, self.room = new_update(n + p, p + n, p), root_form.new_room(n, p)

    def clear_doubt(self, run: Run) -> None:
        root_form.without_doubt(run.covariances[self.state.doubted_from[0] :], self.state.doubt)
