"""Turns Anny's parametric model into one plain, seated body."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from aratlive.models.arrays import Floats, Ints, lengths, unit
from aratlive.models.errors import SetupError
from aratlive.simulation.figure import body as bones
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.rotations import MIRROR, X, Y, Z, about, frame
from aratlive.simulation.figure.skinning import vertex_normals

_HALF_TURN = np.array([-1.0, -1.0, 1.0])  # Anny faces -y
_TRUNK_BONES = {
    **dict.fromkeys(["spine04", "spine03"], bones.SPINE),
    **dict.fromkeys(["spine02", "spine01"], bones.CHEST),
    **dict.fromkeys(["neck01", "neck02"], bones.NECK),
    **dict.fromkeys(["neck03", "head", "eye"], bones.HEAD),
}
_ARM_BONES = {
    **dict.fromkeys(["clavicle", "shoulder01"], bones.GIRDLE),
    "upperarm01": bones.UPPER_ARM,
    "upperarm02": bones.LOWER_UPPER_ARM,
    "lowerarm01": bones.FOREARM,
    "lowerarm02": bones.LOWER_FOREARM,
    **dict.fromkeys(["wrist", *(f"metacarpal{n}" for n in range(1, 5))], bones.HAND),
    **{f"finger{n // 3 + 1}-{n % 3 + 1}": bones.FIRST_PHALANX + n for n in range(15)},
}


@cache
def _model() -> Any:
    try:
        import anny
    except ImportError as error:
        raise SetupError(
            "Baking a virtual patient's body needs the `anny` package, version 0.6.2."
        ) from error
    return anny.Anny(skinning_method="lbs")


def bake(body_id: int) -> Body:
    model = _model()
    standing_m, joint_rows_m = _shape(body_id)
    joints_m = dict(zip(model.bone_labels, joint_rows_m, strict=True))
    faces = model.faces.numpy().astype(np.int32)
    full = np.zeros((len(standing_m), len(joints_m)))
    rows = np.arange(len(full))[:, None]
    np.add.at(full, (rows, model.vertex_bone_indices.numpy()), model.vertex_bone_weights.numpy())
    shares: dict[str, Floats] = dict(zip(model.bone_labels, full.T, strict=True))
    weights = np.zeros((len(full), bones.LEFT_ARM + bones.ARM_BONES), np.float32)
    for label, share in shares.items():
        weights[:, _bone_of(label)] += share
    masks = [_texture_mask(name, faces) for name in ("lips", "fingernails", "eyelids", "ears")]
    regions = np.stack([*masks, shares["eye.L"] + shares["eye.R"]], axis=1)

    vertices_m, leg_m = _sit(standing_m, joints_m, shares)
    hip_m = joints_m["upperleg01.R"]
    buttocks = (np.abs(vertices_m[:, Y] - hip_m[Y] - 0.03) < 0.06) & (weights[:, bones.PELVIS] > 0.9)
    # Flesh gives way on the seat.
    origin_m = np.array([0, hip_m[Y], vertices_m[buttocks, Z].min() + 0.015])
    vertices_m, standing_m, leg_m = vertices_m - origin_m, standing_m - origin_m, leg_m - origin_m
    joints_m = {label: joint_m - origin_m for label, joint_m in joints_m.items()}

    hand_m, nail_normals = _hand(vertices_m, faces, joints_m, shares, regions[:, 1])
    face_m = _face(vertices_m, joints_m, weights, regions)
    centre_m, surface_m, sites_m = _head(vertices_m, weights, face_m)
    lap_m = 0.35 * leg_m[0] + 0.65 * leg_m[1]
    thigh = (lengths((vertices_m - lap_m)[:, :2]) < 0.05) & (weights[:, bones.PELVIS] > 0.9)
    trunk_y_m = vertices_m[weights[:, bones.SPINE] + weights[:, bones.CHEST] > 0.6, Y]
    return Body(
        vertices_m=vertices_m.astype(np.float32),
        standing_vertices_m=standing_m.astype(np.float32),
        faces=faces,
        weights=weights,
        regions=regions.astype(np.float32),
        pivots_m=np.array([joints_m["spine05"], joints_m["neck02"]]) * [0, 1, 1],
        arm_m=np.array([joints_m[f"{name}.R"] for name in ("clavicle", "upperarm01", "lowerarm01", "wrist")]),
        hand_m=hand_m,
        nail_normals=nail_normals,
        face_m=face_m,
        legs_m=np.stack([leg_m * MIRROR, leg_m], axis=1).reshape(-1, 3),
        head_centre_m=centre_m,
        head_surface_m=surface_m,
        head_sites_m=sites_m,
        lap_m=np.array([*lap_m[:2], vertices_m[thigh, Z].max()]),
        trunk_depth_m=np.array([trunk_y_m.min(), trunk_y_m.max()]),
        stature_m=np.asarray(np.ptp(standing_m[:, Z])),
    )


def _shape(body_id: int) -> tuple[Floats, Floats]:
    """Vertices and joints of an adult. Even numbers are men."""
    rng = np.random.default_rng([body_id, 1])
    woman = body_id % 2
    phenotype = {
        "gender": abs(woman - rng.uniform(0, 0.15)),
        "age": rng.uniform(0.67, 1.0),  # from young adult to old
        "muscle": rng.uniform(0.15, 0.7),
        "weight": rng.uniform(0.2, 1.0),
        "proportions": rng.uniform(0.2, 0.8),
    }
    stature_m = np.clip(rng.normal(1.63 if woman else 1.76, 0.07), 1.52, 1.92)
    heights = np.linspace(0.05, 0.8, 4)
    shapes = [_model()(phenotype_kwargs={**phenotype, "height": float(height)}) for height in heights]
    statures_m = [np.ptp(shape["rest_vertices"][0, :, Z].numpy()) for shape in shapes]
    shape = _model()(
        phenotype_kwargs={**phenotype, "height": float(np.interp(stature_m, statures_m, heights))}
    )
    return shape["rest_vertices"][0].numpy() * _HALF_TURN, shape["rest_bone_heads"][0].numpy() * _HALF_TURN


def _bone_of(label: str) -> int:
    name, _, side = label.partition(".")
    if name in _ARM_BONES:
        return _ARM_BONES[name] + (bones.RIGHT_ARM if side == "R" else bones.LEFT_ARM)
    return _TRUNK_BONES.get(name, bones.PELVIS)


def _texture_mask(name: str, faces: Ints) -> Floats:
    from anny.paths import get_anny_root_dir

    path = get_anny_root_dir() / "data" / "mpfb2" / "textures" / f"mpfb_{name}.jpg"
    image = np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    corners = _model().texture_coordinates[_model().face_texture_coordinate_indices].numpy().clip(0, 1)
    rows = ((1 - corners[..., 1]) * (image.shape[0] - 1)).astype(int)
    columns = (corners[..., 0] * (image.shape[1] - 1)).astype(int)
    mask = np.zeros(faces.max() + 1)
    np.maximum.at(mask, faces, image[rows, columns] / 255)
    return mask


def _sit(standing_m: Floats, joints_m: dict[str, Floats], shares: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Bends the legs for good. Also gives the right hip, knee, ankle, heel and toe."""
    hip_m, knee_m, ankle_m = (joints_m[f"{name}.R"] for name in ("upperleg01", "lowerleg01", "foot"))
    thigh = (
        about(Z, -5) @ frame(np.array([0, 1, -0.08]), np.eye(3)[X]) @ frame(knee_m - hip_m, np.eye(3)[X]).T
    )
    bent_knee_m = hip_m + thigh @ (knee_m - hip_m)
    seated_m = standing_m.copy()
    for side, flip in ((".R", np.ones(3)), (".L", MIRROR)):
        points_m = standing_m * flip
        for label, share in shares.items():
            if label.endswith(side) and label.startswith("upperleg"):
                seated_m += share[:, None] * ((points_m - hip_m) @ thigh.T + hip_m - points_m) * flip
            elif label.endswith(side) and label.startswith(("lowerleg", "foot", "toe")):
                seated_m += share[:, None] * (bent_knee_m - knee_m) * flip
    foot_m = ankle_m + bent_knee_m - knee_m + np.array([[0, 0, 0], [0, -0.05, -0.05], [0.01, 0.17, -0.06]])
    return seated_m, np.array([hip_m, bent_knee_m, *foot_m])


def _hand(
    vertices_m: Floats, faces: Ints, joints_m: dict[str, Floats], shares: dict[str, Floats], nails: Floats
) -> tuple[Floats, Floats]:
    normals = vertex_normals(vertices_m, faces)
    points_m, nail_normals = [joints_m["wrist.R"]], []
    for digit in range(1, 6):
        points_m += [joints_m[f"finger{digit}-{joint}.R"] for joint in (1, 2, 3)]
        end = shares[f"finger{digit}-3.R"] > 0.6
        reach_m = lengths(vertices_m[end] - points_m[-1])
        tip_m = vertices_m[end][reach_m > reach_m.max() - 0.004].mean(axis=0)
        points_m.append(tip_m - 0.002 * unit(tip_m - points_m[-1]))
        nail_normals.append(unit(nails[end] @ normals[end]))
    return np.array(points_m), np.array(nail_normals)


def _face(vertices_m: Floats, joints_m: dict[str, Floats], weights: Floats, regions: Floats) -> Floats:
    head_m = vertices_m[weights[:, bones.HEAD] > 0.5]
    lips_m = vertices_m[regions[:, 0] > 0.5]
    corner_m = lips_m[lips_m[:, X] > lips_m[:, X].max() - 0.004].mean(axis=0)
    ear_m = vertices_m[(regions[:, 3] > 0.5) & (vertices_m[:, X] > 0)].mean(axis=0)
    eye_m = joints_m["eye.R"] + np.array([[-0.013, 0.011, 0], [0, 0.013, 0], [0.013, 0.007, 0]])
    nose_m = head_m[head_m[:, Y].argmax()] * [0, 1, 1]
    return np.array([nose_m, *eye_m * MIRROR, *eye_m, ear_m * MIRROR, ear_m, corner_m * MIRROR, corner_m])


def _head(vertices_m: Floats, weights: Floats, face_m: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre, the surface about it, and the sites that a hand may land on."""
    skull_m = vertices_m[weights[:, bones.HEAD] > 0.5]
    centre_m = np.array([0, (skull_m[:, Y].min() + face_m[2, Y]) / 2, face_m[2, Z] - 0.005])
    offsets_m = vertices_m[weights[:, bones.HEAD] + weights[:, bones.NECK] > 0.4] - centre_m

    def outermost_m(directions: Floats) -> Floats:
        closeness = unit(directions) @ unit(offsets_m).T
        near = closeness >= np.minimum(closeness.max(axis=1, keepdims=True), np.cos(np.radians(5)))
        points_m: Floats = unit(directions) * (near * lengths(offsets_m)).max(axis=1, keepdims=True)
        return points_m

    height = np.linspace(-0.999, 0.999, 500)
    spiral = np.arange(len(height)) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    surface_m = outermost_m(np.stack([ring * np.cos(spiral), ring * np.sin(spiral), height], axis=1))
    mouth_m = face_m[9:11].mean(axis=0) + np.array([0, 0.012, 0]) - centre_m
    towards = [mouth_m, mouth_m + np.array([0, -0.015, -0.048]), [0, 1, 0.45], [0, -0.05, 1], [0, -1, 0.15]]
    return centre_m, surface_m, centre_m + outermost_m(np.array([*towards, [0.2, -0.8, -0.9]]))
