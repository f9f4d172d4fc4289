"""No layout, lane width, thread count or neighbour in the lanes changes a trajectory."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lattices import ensemble, links_of

from argand import HeavyDense
from argand.compute.simd import Simd
from argand.compute.simt import Simt
from argand.lattice.cells import PADDING, Cells
from argand.lattice.layout import Layout

shapes = st.lists(st.integers(1, 9), min_size=1, max_size=4).map(tuple)


@given(shapes, st.integers(1, 20), st.sampled_from([*map(Simd, (1, 2, 4, 8)), Simt()]), st.integers(1, 12))
def test_tables_describe_a_periodic_lattice(shape, replicas, target, ranks):
    layout = Layout.best(shape, replicas, target, ranks)
    assert layout.cuts[-1] == layout.ranks[-1] == 1
    assert len(set(zip(*layout.seats(np.arange(replicas)), strict=True))) == replicas
    owned, width, unit = [], target.width, np.eye(len(shape), dtype=int)
    for rank in range(math.prod(layout.ranks)):
        cells = Cells(layout, rank)
        sites = cells.sites()
        cell, lane = np.nonzero(sites[: cells.owned] != PADDING)
        owned += sites[cell, lane][lane < layout.blocks].tolist()
        here, found, block = cells.locate(np.arange(layout.volume))
        assert (sites[found, block] == here).all()
        assert np.diff(cells.tile_starts).min() > 0

        def lands(places, by, sites=sites, cell=cell, lane=lane):
            expected = np.ravel_multi_index(
                np.unravel_index(sites[cell, lane], shape) + by[:, None], shape, mode="wrap"
            )
            return (sites.ravel()[places] == expected).all() and (
                places % width // layout.blocks == lane // layout.blocks
            ).all()

        for mu in range(len(shape)):
            for distance in 1, -1:
                places = cells.hop(mu, distance)[cell, lane]
                assert lands(places, distance * unit[mu])
                assert (places[cell < cells.tile_starts[cells.inner_tiles]] // width < cells.owned).all()
            for nu in set(range(len(shape))) - {mu}:
                assert lands(cells.hop(nu, 1).ravel()[places], unit[nu] - unit[mu])
    assert sorted(owned) == list(range(math.prod(shape)))


@pytest.mark.parametrize("shape", [(8, 8, 8, 8), (20, 12, 12, 10), (6, 6, 6, 3), (15, 15, 15, 15), (64, 64)])
def test_one_lattice_fills_the_lanes(shape):
    layout = Layout.best(shape, 1, Simd(8))
    assert layout.volume / (layout.most_cells * 8) > 0.9


MODEL = HeavyDense(lattice=[6, 5, 4, 3], beta=5.8, kappa=0.15, mu=0.9)


def trajectory(**keys):
    made = ensemble(MODEL, **{"replicas": 3, "start": "hot", "step": 0.02} | keys)
    rows = made.advance(3)
    return rows, links_of(made)


@pytest.mark.parametrize(
    ("cuts", "width"),
    [
        ((1, 1, 1, 1), 8),
        ((2, 1, 4, 1), 8),
        ((2, 2, 2, 1), 8),
        ((8, 1, 1, 1), 8),
        pytest.param((2, 2, 1, 1), 4, marks=pytest.mark.long),
        ((2, 1, 1, 1), 2),
    ],
)
def test_layouts_agree_to_rounding(cuts, width):
    (rows, links), (expected_rows, expected_links) = (
        trajectory(cuts=cuts, width=width),
        trajectory(cuts=(1,) * 4, width=1),
    )
    np.testing.assert_allclose(links, expected_links, atol=1e-11)
    for name in rows.dtype.names:
        np.testing.assert_allclose(rows[name], expected_rows[name], atol=1e-11, err_msg=name)


@pytest.mark.parametrize("threads", [2, 3, 5])
@pytest.mark.parametrize("cuts", [(1, 1, 1, 1), (2, 2, 2, 1)])
def test_threads_change_no_bit(threads, cuts):
    for found, expected in zip(trajectory(cuts=cuts, threads=threads), trajectory(cuts=cuts), strict=True):
        assert found.tobytes() == expected.tobytes()


def test_a_replica_does_not_feel_its_neighbours():
    (rows, links), (more_rows, more_links) = (trajectory(cuts=(1, 1, 1, 1), replicas=r) for r in (2, 11))
    assert rows.tobytes() == more_rows[:, :2].tobytes()
    assert (links == more_links[:2]).all()
    assert len(set(more_rows["plaquette"][-1])) == 11


def test_stopping_between_measurements_changes_no_bit():
    made = ensemble(MODEL, replicas=3, start="hot", step=0.02)
    rows = []
    while len(rows) < 3:
        rows.extend(made.advance(int(made.creep(2))))
    expected_rows, expected_links = trajectory()
    assert np.array(rows).tobytes() == expected_rows.tobytes()
    assert (links_of(made) == expected_links).all()
