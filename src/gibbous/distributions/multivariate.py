"""Distributions of real vectors and of positive definite matrices."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from gibbous import jit
from gibbous.arrays import Floats
from gibbous.distributions.base import LOG_ROOT_TWO_PI, TINY, ArrayDistribution, Varies
from gibbous.functions import ops
from gibbous.functions.array import definiteness_problem
from gibbous.functions.ops import Number
from gibbous.jit import Operand, Value, linalg, random
from gibbous.jit.linalg import Array, Buffer


class MultivariateNormal(ArrayDistribution):
    name = "dmnorm"
    parameters = {"mean": "n", "precision": "nn"}
    shape = "n"

    def precision(self, matrix: Array) -> Array:
        return matrix

    def log_density(self, varies: Varies, x: Array, mean: Array, matrix: Array) -> Number:
        precision = self.precision(matrix)
        result = -0.5 * _distance(x, mean, precision)
        if varies(matrix):
            result += 0.5 * linalg.log_determinant(precision) - x.length * LOG_ROOT_TWO_PI
        return result

    def draw(self, mean: Array, matrix: Array) -> Buffer:
        noise = _centred_normal(self.precision(matrix))
        return noise.fill(lambda i: mean[i] + noise[i])

    def start(self, jitter: Callable[[], Value], mean: Array, matrix: Array, *_: Value) -> Buffer:
        precision = self.precision(matrix)
        return mean.vector(lambda i: mean[i] + jitter() / ops.sqrt(ops.maximum(precision[i, i], 1)))

    def problem(self, x: Floats | None, mean: Floats, matrix: Floats) -> str:
        if not np.isfinite(mean).all():
            return "the mean must be finite"
        return _matrix_problem(list(self.parameters)[1], matrix)


class MultivariateNormalByCovariance(MultivariateNormal):
    name = "dmnorm.vcov"
    parameters = {"mean": "n", "covariance": "nn"}

    def precision(self, matrix: Array) -> Array:
        return linalg.inverse(matrix)


class MultivariateStudent(ArrayDistribution):
    name = "dmt"
    parameters = {"location": "n", "precision": "nn", "df": ""}
    shape = "n"
    _normal = MultivariateNormal()

    def log_density(
        self, varies: Varies, x: Array, mean: Array, precision: Array, df: Value
    ) -> Number:
        half_total = (df + x.length) / 2
        result = -half_total * ops.log1p(_distance(x, mean, precision) / df)
        if varies(precision):
            result += 0.5 * linalg.log_determinant(precision)
        if varies(df):
            result += ops.log_gamma(half_total) - ops.log_gamma(df / 2)
            result -= x.length / 2 * ops.log(df * math.pi)
        return result

    def draw(self, mean: Array, precision: Array, df: Value) -> Buffer:
        noise = _centred_normal(precision)
        scale = ops.sqrt(df / 2 / ops.maximum(random.gamma(df / 2), TINY))
        return noise.fill(lambda i: mean[i] + scale * noise[i])

    def start(
        self, jitter: Callable[[], Value], mean: Array, precision: Array, df: Value
    ) -> Buffer:
        return self._normal.start(jitter, mean, precision)

    def problem(self, x: Floats | None, mean: Floats, precision: Floats, df: Floats) -> str:
        return self._normal.problem(x, mean, precision) if df > 0 else "df must be positive"


class Wishart(ArrayDistribution):
    """With rate matrix R and k degrees of freedom, its mean is k inverse(R)."""

    name = "dwish"
    parameters = {"rate": "nn", "df": ""}
    shape = "nn"

    def log_density(self, varies: Varies, x: Array, rate: Array, df: Value) -> Number:
        n = x.length
        result = -0.5 * jit.total(n, lambda i: jit.total(n, lambda j: rate[i, j] * x[i, j]))
        if varies(x, df):
            result += (df - n - 1) / 2 * linalg.log_determinant(x)
        if varies(rate, df):
            result += df / 2 * linalg.log_determinant(rate)
        if varies(df):
            gammas = jit.total(n, lambda i: ops.log_gamma((df - i) / 2))
            result -= gammas + df * n / 2 * math.log(2) + n * (n - 1) / 4 * math.log(math.pi)
            result = jit.where(df >= n, result, math.nan)
        return result

    def draw(self, rate: Array, df: Value) -> Buffer:
        """Bartlett's: with R = L L' and triangular A A' ~ Wishart(I, k), take B B', L' B = A."""
        n, factor = rate.length, linalg.cholesky(rate)
        valid = linalg.is_symmetric(rate) & (df >= n)
        result, column = rate.square(lambda i, j: 0.0), Buffer(rate.shape[:1], rate.capacity[:1])
        with jit.loop(0, n) as k:
            column.fill(lambda i: 0.0)
            column[k] = jit.where(valid, ops.sqrt(2 * random.gamma((df - k) / 2)), math.nan)
            with jit.loop(k + 1, n) as i:
                column[i] = random.normal()
            linalg.solve_upper(factor, column)
            result.add(lambda i, j: column[i] * column[j])
        return result

    def start(self, jitter: Callable[[], Value], rate: Array, df: Value) -> Buffer:
        mean, scale = linalg.inverse(rate), rate.vector(lambda i: ops.exp(jitter() / 2))
        return mean.fill(lambda i, j: df * mean[i, j] * (scale[i] * scale[j]))

    def problem(self, x: Floats | None, rate: Floats, df: Floats) -> str:
        if not df >= len(rate):
            return f"df must be at least {len(rate)}, the number of rows"
        return _matrix_problem("rate", rate) or ("" if x is None else _matrix_problem("value", x))


def _distance(x: Array, mean: Array, precision: Array) -> Operand:
    return linalg.quadratic_form(precision, x.vector(lambda i: x[i] - mean[i], mean.lanes))


def _centred_normal(precision: Array) -> Buffer:
    symmetric = linalg.is_symmetric(precision)
    noise = precision.vector(lambda i: jit.where(symmetric, random.normal(), math.nan))
    linalg.solve_upper(linalg.cholesky(precision), noise)
    return noise


def _matrix_problem(name: str, matrix: Floats) -> str:
    problem = definiteness_problem(matrix)
    return problem and f"the {name} matrix {problem}"
