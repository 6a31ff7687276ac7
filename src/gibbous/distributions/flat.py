"""The improper prior of an unknown whose whole density lies in the nodes that read it."""

from __future__ import annotations

import math

from gibbous.distributions.base import Requirements, ScalarDistribution, scalars
from gibbous.functions.ops import Number


class Flat(ScalarDistribution):
    name = "dflat"
    parameters = scalars()

    def requirements(self) -> Requirements:
        return {}

    def log_density(self, x: Number) -> Number:
        return 0.0

    def draw(self) -> Number:
        return math.nan

    def centre_and_spread(self) -> tuple[Number, Number]:
        return 0.0, 1.0
