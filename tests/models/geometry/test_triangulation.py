import numpy as np
import pytest

from aratlive.models.arrays import unit
from aratlive.models.geometry.triangulation import RayBundle, ray_gaps, triangulate, triangulate_all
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


def test_trials_triangulated_together_get_exactly_what_each_gets_alone():
    rng = np.random.default_rng(0)
    jobs = [
        RayBundle(
            rng.normal(size=(v, 3)),
            unit(rng.normal(size=(v, n, 3))),
            rng.random((v, n)),
            rng.normal(size=(n, 3)),
            s,
        )
        for v, n, s in [(3, 33, 0.25), (2, 1, 0.25), (2, 21, 0.04), (3, 1, 0.25), (1, 21, 0.25)]
    ]
    for job, found in zip(jobs, triangulate_all(jobs), strict=True):
        (alone,) = triangulate_all([job])
        np.testing.assert_array_equal(found.position_m, alone.position_m)
        np.testing.assert_array_equal(found.covariance_m2, alone.covariance_m2)
