"""Paints a body, and thins its mesh to what a camera can resolve."""

from dataclasses import dataclass

import numpy as np

from aratlive.models.arrays import Floats, Ints, Mask, lengths, unit
from aratlive.simulation.figure import body as bones
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.rotations import X, Y, Z
from aratlive.simulation.figure.skinning import skin, vertex_normals
from aratlive.simulation.rendering.look import Attire, Colour, skin_colour
from aratlive.simulation.rendering.meshes import Mesh, box, join


@dataclass(frozen=True)
class Person:
    mesh: Mesh
    weights: Floats

    def posed(self, transforms: Floats) -> Mesh:
        vertices_m, normals = skin(self.mesh.vertices_m, self.mesh.normals, self.weights, transforms)
        return Mesh(vertices_m, normals, self.mesh.colours, self.mesh.faces)

    def split(self, moving_bones: slice) -> tuple["Person", "Person"]:
        """The part that these bones move, and the rest, which need be drawn only once."""
        moves = (self.weights[:, moving_bones].sum(axis=1) > 0.01)[self.mesh.faces].any(axis=1)
        return self._only(moves), self._only(~moves)

    def _only(self, chosen: Mask) -> "Person":
        used, faces = np.unique(self.mesh.faces[chosen], return_inverse=True)
        mesh = self.mesh
        part = Mesh(mesh.vertices_m[used], mesh.normals[used], mesh.colours[used], faces.reshape(-1, 3))
        return Person(part, self.weights[used])


def dress(body: Body, skin_tone: float, attire: Attire, standing: bool = False) -> Person:
    vertices_m = body.standing_vertices_m if standing else body.vertices_m
    normals = vertex_normals(vertices_m, body.faces)
    colours, padding_m = _paint(body, normals, skin_tone, attire)
    mesh = Mesh(vertices_m + normals * padding_m[:, None], normals, colours, body.faces)
    person = _loosen(_thin(body, mesh))
    return _with_glasses(person, body, attire.glasses) if attire.glasses else person


def _with_glasses(person: Person, body: Body, colour: Colour) -> Person:
    (eye_x_m, eye_y_m, eye_z_m), (ear_x_m, ear_y_m, _) = body.face_m[5], body.face_m[8]
    front_m, inner_m, outer_m = eye_y_m + 0.022, eye_x_m - 0.024, max(eye_x_m + 0.028, ear_x_m - 0.006)
    bars_m = [  # the right half: x, y and height above the eye, from and to
        ((0, front_m, 0.012), (outer_m, front_m, 0.016)),
        ((inner_m, front_m, -0.02), (outer_m, front_m, -0.017)),
        ((inner_m, front_m, -0.02), (inner_m + 0.003, front_m, 0.016)),
        ((outer_m, front_m, -0.02), (outer_m + 0.003, front_m, 0.016)),
        ((outer_m, ear_y_m, 0.011), (outer_m + 0.005, front_m, 0.016)),
    ]
    parts = []
    for side in (1, -1):
        for corners_m in np.array(bars_m) * [side, 1, 1] + [[0, 0, eye_z_m], [0, 0.003, eye_z_m]]:
            parts.append(box(corners_m.min(axis=0), corners_m.max(axis=0), colour))
    frames = join(parts)
    weights = np.zeros((len(frames.vertices_m), person.weights.shape[1]), person.weights.dtype)
    weights[:, bones.HEAD] = 1
    return Person(join([person.mesh, frames]), np.concatenate([person.weights, weights]))


def _loosen(person: Person) -> Person:
    """Cloth bridges the trunk's hollows and hides its detail."""
    mesh = person.mesh
    clothed = person.weights[:, [bones.SPINE, bones.CHEST]].sum(axis=1, keepdims=True) * (
        mesh.colours[:, 3:] < 0.01
    )
    starts, ends = mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel()
    counts = np.maximum(np.bincount(starts, minlength=len(clothed)), 1)[:, None]
    vertices_m, normals = mesh.vertices_m.copy(), mesh.normals.copy()
    for _ in range(5):
        for values in (vertices_m, normals):
            pull = np.zeros_like(values)
            np.add.at(pull, starts, values[ends] - values[starts])
            values += 0.8 * clothed * pull / counts
    vertices_m += 0.008 * clothed * normals
    return Person(Mesh(vertices_m, unit(normals), mesh.colours, mesh.faces), person.weights)


def _ramp(values: Floats, width: float) -> Floats:
    """Rises from 0 to 1 as the values pass zero."""
    return np.clip(0.5 + values / width, 0, 1)


def _arm_share(body: Body, first: int, last: int = bones.ARM_BONES) -> Floats:
    arms = body.weights[:, bones.RIGHT_ARM :].reshape(-1, 2, bones.ARM_BONES)
    share: Floats = arms[..., first:last].sum(axis=(1, 2))
    return share


def _paint(body: Body, normals: Floats, skin_tone: float, attire: Attire) -> tuple[Floats, Floats]:
    """Each vertex's colour and gloss, and how far hair or cloth stands off the skin."""
    points_m = body.standing_vertices_m.astype(float)
    side = np.sign(points_m[:, X])
    points_m[:, X] *= side
    x_m, y_m, z_m = points_m.T
    lips, nails, eyelids, ears, eyes = body.regions.T
    tone = np.array(skin_colour(skin_tone))
    colours = np.tile([*tone, 0.1], (len(points_m), 1))

    def coat(share: Floats, colour: Floats | tuple[float, ...], gloss: float = 0) -> None:
        colours[:] += np.clip(share, 0, 1)[:, None] * ([*colour, gloss] - colours)

    pale = np.array(skin_colour(0.45 * skin_tone))
    palmar = -(normals * np.c_[side, np.ones((len(side), 2))]) @ body.hand_frame[:, Z]
    coat(0.7 * _arm_share(body, bones.HAND) * _ramp(palmar - 0.3, 0.6), pale * [1, 0.93, 0.92], 0.1)
    coat(0.8 * nails, 0.75 * pale + [0.22, 0.16, 0.17], 0.3)
    coat(lips, tone * [0.86, 0.58, 0.6], 0.15)
    coat(0.4 * eyelids, 0.65 * tone)
    eye_m = body.face_m[5]
    coat(eyes, (0.88, 0.86, 0.83))
    coat(eyes * _ramp(0.0065 - np.hypot(x_m - eye_m[X], z_m - eye_m[Z]), 0.002), (0.12, 0.08, 0.06))
    head = body.weights[:, bones.HEAD] + body.weights[:, bones.NECK]
    brow_m = z_m - eye_m[Z] - 0.02 + 9 * (x_m - eye_m[X] - 0.003) ** 2
    brows = _ramp(0.0045 - np.abs(brow_m), 0.004) * _ramp(0.023 - np.abs(x_m - eye_m[X] - 0.002), 0.006)
    coat(brows * (y_m > eye_m[Y] - 0.03) * head, 0.6 * np.array(attire.hair))

    ear_y_m, long = body.face_m[8, Y], attire.hair_length
    hairline_m = np.interp(
        y_m - ear_y_m,
        [-0.05, -0.015, 0.02, 0.06, 0.085],
        [-0.065 - 0.07 * long, -0.03 - 0.08 * long, 0.005 - 0.04 * long, 0.04, 0.062],
    )
    hair = head * _ramp(z_m - eye_m[Z] - hairline_m, 0.012) * (1 - ears * (long < 0.7))
    coat(hair, attire.hair, 0.08)

    masked = np.zeros(len(points_m))
    if attire.mask:
        below_eyes = _ramp(eye_m[Z] - 0.018 - 0.25 * x_m - z_m, 0.006)
        masked = body.weights[:, bones.HEAD] * below_eyes * _ramp(y_m - ear_y_m - 0.025, 0.01)
        coat(1.5 * masked, attire.mask, 0.02)

    shoulder_m, elbow_m, wrist_m = body.arm_m[1:]
    along = np.minimum((points_m - shoulder_m) @ unit(elbow_m - shoulder_m) / body.upper_arm_m, 1)
    down_forearm = (points_m - elbow_m) @ unit(wrist_m - elbow_m) / body.forearm_m
    along = np.where(_arm_share(body, bones.FOREARM) > 0.5, 1 + down_forearm, along)
    bare_arm = (_arm_share(body, bones.UPPER_ARM) > 0.5) * _ramp(along - attire.sleeve, 0.04)
    collar_m = z_m - body.arm_m[0, Z] - 0.035 + 0.45 * (y_m - body.arm_m[0, Y]) - 4 * x_m**2
    cloth = (1 - bare_arm) * (1 - np.maximum(_ramp(collar_m, 0.01), body.weights[:, bones.HEAD] > 0.3))
    coat(cloth, attire.shirt)
    legs = _arm_share(body, 0) < 0.1
    coat(legs * _ramp(0.13 - z_m, 0.02), attire.trousers)
    coat(legs * _ramp(z_m.min() + 0.09 - z_m, 0.02), (0.12, 0.11, 0.1))
    loose_sleeve = cloth * _arm_share(body, bones.UPPER_ARM) * (attire.sleeve > 1.8)
    return colours, 0.004 * (cloth + masked) + 0.007 * loose_sleeve + (0.004 + 0.006 * long) * hair * (
        1 - ears
    )


def _thin(body: Body, mesh: Mesh) -> Person:
    """Merges the vertices in each cell of a grid that is fine on the hands and face, and coarse elsewhere."""
    points_m, head = body.standing_vertices_m, body.weights[:, bones.HEAD] > 0.5
    hands = _arm_share(body, bones.HAND) > 0.5
    face = head & (points_m[:, Y] > body.face_m[5, Y] - 0.03) & (points_m[:, Z] < body.face_m[5, Z] + 0.035)
    features = (body.regions[:, 4] > 0.5) & face
    cell_m = np.select(
        [features, face, hands & (points_m[:, X] > 0), hands, head, _arm_share(body, bones.UPPER_ARM) > 0.5],
        [0.004, 0.008, 0.007, 0.010, 0.017, 0.02],
        0.03,
    )
    # Keeping apart what faces different ways, or belongs to different digits, preserves thin parts.
    facing = np.where(face | hands, 0, mesh.normals[:, X] * np.sign(points_m[:, X]) > -0.3)
    digit = hands * body.weights.argmax(axis=1)
    keys = np.c_[np.floor(points_m / cell_m[:, None]), 1000 * cell_m, digit, facing].astype(int)
    cluster: Ints = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    counts = np.bincount(cluster)[:, None]

    def mean(values: Floats) -> Floats:
        total = np.zeros((len(counts), values.shape[1]))
        np.add.at(total, cluster, values)
        return np.asarray(total / counts, np.float32)

    in_mouth = head & (lengths(points_m - body.head_site_m("mouth") + [0, 0.05, 0]) < 0.036)
    faces = cluster[mesh.faces[~in_mouth[mesh.faces].any(axis=1)]]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return Person(
        Mesh(mean(mesh.vertices_m), unit(mean(mesh.normals)), mean(mesh.colours), faces), mean(body.weights)
    )
