import numpy as np

from aratlive.kernels.crop import warp_crop
from aratlive.kernels.heatmaps import refine_landmarks
from aratlive.models.perception.crops import Crop


def test_a_crop_agrees_with_the_mapping_that_decodes_its_landmarks():
    image = np.zeros((100, 200, 3), np.uint8)
    image[38:43, 118:123] = 255
    crop = Crop(np.array([110.0, 50.0]), 64, np.array([0.6, -0.8]))
    patch = warp_crop(image, crop.unit_to_image, 128, pad_black=True)[..., 0]
    centre = np.argwhere(patch > 128).mean(axis=0)[::-1] / 128
    np.testing.assert_allclose(crop.to_image(centre), [120, 40], atol=0.2)


def test_a_point_moves_to_a_nearby_peak_and_otherwise_stays():
    logits = np.full((64, 64, 3), -30.0)
    logits[20, 10:12, 0] = logits[50, 50, 1] = logits[20, 0, 2] = 5
    points = np.array([[12.3, 21.8], [12.3, 21.8], [-1, 20]]) / 64
    np.testing.assert_allclose(
        64 * refine_landmarks(points, logits), [[10.5, 20], [12.3, 21.8], [-1, 20]], atol=1e-6
    )
