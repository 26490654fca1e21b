"""Vectors and bundles against NumPy, on this processor and on the plainest of its family."""

import os
import subprocess
import sys

import numpy as np
import pytest

from toprecs_stream import vectors as v
from toprecs_stream.bundles import Bundle
from toprecs_stream.compiled import Array, _compile


class Inputs(Bundle):
    values: Array
    order: Array


class Everything(Bundle):
    inputs: Inputs
    floats: Array
    integers: Array


def _use_everything(bundle, at):
    values, order = bundle.inputs.values, v.load(bundle.inputs.order, 0, 16)
    some = v.load_some(values, at)
    positive = (some > 0) & (v.counting(at) != 3)
    v.store(bundle.floats, 0, some)
    v.store(bundle.floats, 16, min(max(v.gather(values, order) * 2 - 1, -1), some) / 4)
    v.store(bundle.floats, 32, v.where(positive, v.full(np.float32(7)), -1))
    v.store(bundle.floats, 48, v.packed(some, positive))
    v.store(bundle.integers, 0, v.reinterpret(some, np.int32) | 1)
    v.store(bundle.integers, 16, v.convert(v.convert(v.vector_of((-2.0, 9.0)), np.int64), np.int32))
    return v.how_many(positive), v.first_of(some <= 0), v.greatest_of(some), v.least_of(order)


use_everything = _compile(_use_everything)


def check(at):
    rng = np.random.default_rng(at)
    values, order = rng.normal(size=24).astype("f4"), rng.permutation(24)[:16].astype("i4")
    out = Everything(Inputs(values, order), np.zeros(64, "f4"), np.zeros(18, "i4"))
    some = np.concatenate([values, np.zeros(32, "f4")])[at : at + 16]
    positive = (some > 0) & (np.arange(at, at + 16) != 3)

    assert use_everything(out, at) == (
        positive.sum(),
        np.argmax(some <= 0),
        some.max(),
        order.min(),
    )
    expected = [some, np.minimum(np.maximum(values[order] * 2 - 1, -1), some) / 4]
    expected = np.concatenate([*expected, np.where(positive, 7, -1), some[positive]])
    assert out.floats[: len(expected)].tolist() == expected.tolist()
    assert out.integers.tolist() == [*(some.view("i4") | 1), -2, 9]


@pytest.mark.parametrize("at", [0, 8, 9, 23, 24, 30])
def test_each_operation_gives_what_numpy_gives(at):
    check(at)


def test_they_work_without_wide_registers_or_masks():
    code = "from tests.engine.test_vectors import check; check(0); check(13)"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True
    )


def test_a_bundle_refuses_an_array_with_gaps():
    with pytest.raises(ValueError, match="contiguous"):
        Inputs(np.zeros(8)[::2], np.zeros(1))
