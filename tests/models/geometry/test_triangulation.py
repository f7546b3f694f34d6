import numpy as np
import pytest

from aratlive.models.arrays import unit
from aratlive.models.geometry.bones import Bones
from aratlive.models.geometry.triangulation import Points, ray_gaps, triangulate
from aratlive.models.perception.landmarks import HAND_BONES, HAND_POINTS
from tests.plain import geometry as plain
from tests.support import camera_at

POINT = np.array([[0.1, -0.2, 0.15]])
POSITIONS = ([2, 0, 0.3], [0, 2, 0.2], [0.4, 0.1, 2], [-1.5, -1, 0.5])


def locate(cameras, seen_points, sigmas_m):
    rays = np.array(
        [camera.rays(camera.project(point)) for camera, point in zip(cameras, seen_points, strict=True)]
    )
    origins = np.array([camera.position_m for camera in cameras])
    return triangulate(origins, rays, np.array(sigmas_m)[:, None], np.zeros((1, 3)))


@pytest.mark.parametrize(
    "lens",
    [
        {},
        {"distortions": np.array([-0.3, 0.05, 0.002, 0.004, 0])},
        {"distortions": np.array([0.1, 0, 0, 0]), "fisheye": True},
    ],
)
def test_two_views_recover_a_point(lens):
    found = locate([camera_at(p, **lens) for p in POSITIONS[:2]], [POINT] * 2, [0.003] * 2)
    np.testing.assert_allclose(found.position_m, POINT, atol=2e-4)
    assert found.fixed.all()


def test_one_view_is_unsure_along_its_ray_alone():
    found = locate([camera_at([2, 0, 0])], [np.zeros((1, 3))], [0.003])
    np.testing.assert_allclose(np.sqrt(found.covariance_m2[0].diagonal()), [0.25, 0.003, 0.003], rtol=0.01)
    assert not found.fixed.any()


def test_a_view_that_invents_a_point_is_outvoted():
    found = locate([camera_at(p) for p in POSITIONS], [POINT, POINT, POINT, POINT + 0.06], [0.004] * 4)
    assert np.linalg.norm(found.position_m - POINT) < 0.003


def test_ray_gaps():
    along_x, along_y = np.array([[1.0, 0, 0]]), np.array([[0, 1.0, 0]])
    assert ray_gaps(np.zeros(3), along_x, np.array([1, -1, 0.2]), along_y) == pytest.approx(0.2)
    assert ray_gaps(np.zeros(3), along_x, np.array([1, 1, 0.0]), along_y) == pytest.approx(1), (
        "they meet behind"
    )


@pytest.mark.parametrize(("views", "points"), [(1, 21), (2, 1), (2, 21), (3, 33), (6, 4)])
def test_compiled_triangulation_equals_the_plain_one(views, points):
    rng = np.random.default_rng(views)
    origins_m, anchors_m = 2 * unit(rng.normal(size=(views, 3))), rng.normal(0, 0.2, (points, 3))
    rays = unit(anchors_m + rng.normal(0, 0.03, (views, points, 3)) - origins_m[:, None])
    sigma_m = np.where(rng.random((views, points)) < 0.2, np.inf, rng.uniform(0.002, 0.05, (views, points)))
    found = triangulate(origins_m, rays, sigma_m, anchors_m, 0.1)
    position_m, covariance_m2 = plain.nearest_points(
        origins_m[:, None], rays, sigma_m**-2, anchors_m, np.full((points, 1), 0.1**-2)
    )
    np.testing.assert_allclose(found.position_m, position_m, atol=1e-9)
    np.testing.assert_allclose(found.covariance_m2, covariance_m2, atol=1e-9)
    pair = origins_m[0], rays[0], -origins_m[-1], rays[-1][::-1]
    np.testing.assert_allclose(ray_gaps(*pair), plain.ray_gaps(*pair), atol=1e-9)


def test_compiled_bones_equal_the_plain_ones():
    rng, both = np.random.default_rng(0), (Bones(HAND_BONES, 0.005), plain.Bones(HAND_BONES, 0.005))
    hand_m = rng.normal(0, 0.05, (HAND_POINTS, 3))
    for frame in range(200):
        roots_m = rng.normal(0, 0.1 if frame % 7 == 0 else 0.004, (HAND_POINTS, 3, 3))
        points = Points(hand_m + rng.normal(0, 0.004, hand_m.shape), roots_m @ roots_m.swapaxes(1, 2))
        found, expected = (bones.hold(points).position_m for bones in both)
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert np.abs(found - points.position_m).max() > 1e-4
