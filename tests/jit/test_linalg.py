"""Staged linear algebra and sorting against NumPy, at every length up to the capacity."""

import numpy as np
import pytest

from gibbous import jit
from gibbous.jit import linalg

SIDE = 7
lanes_of_each_width = pytest.mark.parametrize("lanes", [1, 4])


def compiled(routine, capacities, lanes):
    """A function of NumPy arrays whose last axis is the lanes. Their length is not compiled in."""
    names, result_ranks = ["a", "b", "result"], []

    def place(index):
        return sum(i * capacities[0][0] ** power for power, i in enumerate(index[::-1]))

    def write(length):
        inputs = []
        for name, capacity in zip(names, capacities, strict=False):
            memory = jit.ambient(name).with_lanes(lanes)
            buffer = linalg.Buffer((length,) * len(capacity), capacity, lanes)
            inputs.append(buffer.fill(lambda *index: memory[place(index)]))
        result, target = routine(*inputs), jit.ambient("result").with_lanes(lanes)
        if isinstance(result, jit.Value):
            result_ranks.append(0)
            target[0] = result
        else:
            result_ranks.append(len(result.shape))
            linalg.for_each(result.shape, lambda *i: target.__setitem__(place(i), result[i]))

    module = jit.Module(names)
    jit.entry_point(module, "apply", [jit.INT], write)
    code = jit.Compiled(module)

    def call(*arrays):
        length, rank, memory = len(arrays[0]), result_ranks[0], {"b": 0}
        for name, array, capacity in zip(names, arrays, capacities, strict=False):
            memory[name] = np.full((*capacity, lanes), np.nan)
            memory[name][(slice(length),) * len(capacity)] = array
        memory["result"] = np.full((*capacities[0][:1] * rank, lanes), np.nan)
        code.run("apply", memory, length)
        return memory["result"][(slice(length),) * rank]

    return call


def lower(matrix):
    return matrix.square(lambda i, j: jit.where(j <= i, matrix[i, j], 0.0))


def solved(solve):
    def routine(matrix, vector):
        solve(linalg.cholesky(matrix), vector)
        return vector

    return routine


cholesky, solve = np.linalg.cholesky, np.linalg.solve
ROUTINES = {
    "cholesky": (lambda a, b: lower(linalg.cholesky(a)), lambda a, b: cholesky(a)),
    "log_determinant": (
        lambda a, b: linalg.log_determinant(a),
        lambda a, b: np.linalg.slogdet(a)[1],
    ),
    "inverse": (lambda a, b: linalg.inverse(a), lambda a, b: np.linalg.inv(a)),
    "solve_lower": (solved(linalg.solve_lower), lambda a, b: solve(cholesky(a), b)),
    "solve_upper": (solved(linalg.solve_upper), lambda a, b: solve(cholesky(a).T, b)),
    "quadratic_form": (linalg.quadratic_form, lambda a, b: b @ a @ b),
}


@lanes_of_each_width
@pytest.mark.parametrize("name", ROUTINES)
def test_agrees_with_numpy(name, lanes):
    routine, reference = ROUTINES[name]
    call, rng = compiled(routine, [(SIDE, SIDE), (SIDE,)], lanes), np.random.default_rng(1)
    for n in range(1, SIDE + 1):
        roots, vectors = rng.normal(size=(lanes, n, n)), rng.normal(size=(lanes, n))
        matrices = roots @ roots.mT + np.eye(n)
        expected = np.stack(list(map(reference, matrices, vectors)), axis=-1)
        found = call(np.moveaxis(matrices, 0, -1), vectors.T)
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize("routine", [linalg.log_determinant, linalg.inverse])
def test_a_matrix_that_is_not_positive_definite_spoils_only_its_own_lane(routine):
    matrices = np.array([[[1, 2], [2, 1]], [[2, 1], [1, 2]], [[1, 1], [1, 1]], [[2, 1], [0, 2]]])
    found = compiled(routine, [(SIDE, SIDE)], 4)(np.moveaxis(matrices, 0, -1))
    assert (np.isnan(found) == [True, False, True, True]).all()


@lanes_of_each_width
@pytest.mark.parametrize("capacity", [1, 2, 5, 16, 37])
def test_sorts_by_key_and_then_by_tag(capacity, lanes):
    def routine(keys, tags):
        linalg.sort_together(keys, tags)
        return keys.vector(lambda k: 100 * keys[k] + tags[k])

    call, rng = compiled(routine, [(capacity,)] * 2, lanes), np.random.default_rng(1)
    for length in [*range(capacity + 1)] * 10:
        keys, tags = rng.integers(0, 9, (2, length, lanes))
        np.testing.assert_array_equal(call(keys, tags), np.sort(100 * keys + tags, axis=0))
