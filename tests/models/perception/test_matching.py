"""Edges and their matching, on drawn pictures."""

import cv2
import numpy as np
import pytest

from aratlive.models.perception.objects.detection import tilt_deg
from aratlive.models.perception.objects.matching import Ballot, spread_of_directions
from aratlive.models.perception.objects.patch import Patch

TABLE, WOOD, METAL = (190, 150, 100), (160, 120, 75), (170, 172, 178)


def table_with(colour=None, corner=(40, 60), light=1.0):
    image = np.full((120, 160, 3), TABLE, np.uint8)
    if colour:
        cv2.rectangle(image, corner, (corner[0] + 24, corner[1] + 24), colour, cv2.FILLED)
    return Patch((image * light).astype(np.uint8), 1, np.zeros(2), np.array([160, 120]))


def match_of(first, later):
    ballot = Ballot(first.edges.both_sides(), later.edges.both_sides(), np.full(2, -50), np.full(2, 50))
    return ballot.winner()


@pytest.mark.parametrize("colour", [WOOD, METAL, (30, 60, 200)])
def test_a_thing_of_any_colour_is_found_where_it_went(colour):
    match = match_of(table_with(colour), table_with(colour, corner=(71, 33)))
    assert match.shift_cells == pytest.approx([31, -27], abs=1)


def test_a_bare_table_matches_nothing():
    assert match_of(table_with(WOOD), table_with()) is None


def test_an_outline_outlasts_a_shadow_but_not_the_thing():
    outline = table_with(WOOD).edges
    assert table_with(WOOD, light=0.75).shows(outline).mean() > 0.9
    assert not table_with().shows(outline).any()


def test_a_straight_edge_does_not_fix_a_place_but_a_corner_does():
    assert spread_of_directions(np.array([[0.0, 1.0]] * 10)) == pytest.approx(0)
    assert spread_of_directions(np.array([[0.0, 1.0]] * 10 + [[1.0, 0.0]] * 4)) == pytest.approx(4)


def test_a_window_outside_the_picture_has_no_edges():
    image = np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)
    assert len(Patch(image, 1, np.array([60, 60]), np.array([90, 90])).edges) == 0


@pytest.mark.parametrize(("turned_deg", "expected_deg"), [(-40, 40), (400, 40), (-700, 20)])
def test_a_track_that_has_spun_round_gives_a_tilt_that_the_server_accepts(turned_deg, expected_deg):
    assert tilt_deg(np.radians(turned_deg)) == pytest.approx(expected_deg)
