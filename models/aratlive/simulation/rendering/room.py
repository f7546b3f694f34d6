"""The room, the furniture and the kit, laid out for a right arm."""

import colorsys

import numpy as np

from aratlive.models.arrays import Floats
from aratlive.simulation.figure import kit
from aratlive.simulation.figure.body import Body
from aratlive.simulation.figure.kit import SHELF_TOP_M, TABLE_TOP_M, Layout, Thing
from aratlive.simulation.figure.rotations import X, Y, Z, about
from aratlive.simulation.rendering.look import Colour, Look
from aratlive.simulation.rendering.meshes import Mesh, box, cup, join, sphere

_WALL_M = 3.2
_BOARD_M = 0.018


def furnish(layout: Layout, body: Body, look: Look) -> Mesh:
    rng = np.random.default_rng([look.seed, 4])
    # For the gross items the table is drawn away.
    near_m = 0 if layout.thing else 0.55
    half_m = kit.TABLE_WIDTH_M / 2
    parts = _walls(look, rng) + _on_legs(
        (-half_m, near_m), (half_m, near_m + kit.TABLE_DEPTH_M), TABLE_TOP_M, look.table
    )
    x_m, y_m, seat_m = layout.seat_m
    back_m = y_m + body.trunk_depth_m[0]
    parts += _on_legs((x_m - 0.22, back_m - 0.03), (x_m + 0.22, y_m + 0.3), seat_m, look.chair)
    parts.append(box((x_m - 0.2, back_m - 0.035, seat_m), (x_m + 0.2, back_m, seat_m + 0.42), look.chair))
    if look.wheelchair:
        parts += _wheels_and_arms(layout.seat_m, back_m, look)
    if look.rest_of_kit and layout.thing:
        parts += _rest_of_kit(layout, look, rng)
    return join(parts + _kit(layout, look) + _clutter(look, rng))


def _wheels_and_arms(seat_m: Floats, back_m: float, look: Look) -> list[Mesh]:
    tyre = cup(0.3, 0.025, 0.03, 0, (0.12, 0.12, 0.13), 0.1).moved([0, 0, 0], about(Y, 90))
    parts = []
    for x_m in seat_m[X] + np.array([-0.27, 0.245]):
        parts.append(tyre.moved([x_m, back_m + 0.08, 0.3]))
        parts.append(
            box((x_m, back_m, seat_m[Z] + 0.17), (x_m + 0.04, back_m + 0.28, seat_m[Z] + 0.2), look.chair)
        )
        parts.append(box((x_m, back_m - 0.03, 0.3), (x_m + 0.022, back_m - 0.008, 0.95), look.steel))
        parts.append(box((x_m, back_m - 0.15, 0.93), (x_m + 0.025, back_m - 0.01, 0.955), look.chair))
    return parts


def _rest_of_kit(layout: Layout, look: Look, rng: np.random.Generator) -> list[Mesh]:
    """In two rows at the table's far corner on the untested side, clear of both hands."""
    others = [thing for thing in kit.THINGS.values() if thing != layout.thing and not thing.is_pinched]
    places_m = [(x_m, y_m) for x_m in (-0.32, -0.2) for y_m in (0.22, 0.33, 0.43)]
    chosen = rng.choice(len(others), len(places_m), replace=False)
    return [
        thing_mesh(others[index], look).moved([*place_m, TABLE_TOP_M + others[index].half_m[Z]])
        for index, place_m in zip(chosen, places_m, strict=True)
    ]


def _clutter(look: Look, rng: np.random.Generator) -> list[Mesh]:
    """Behind the cameras' places, so that it is background to each of them and hides nothing."""
    parts = []
    for _ in range(look.clutter):
        size_m = rng.uniform([0.08, 0.08, 0.1], [0.3, 0.5, 0.6])
        low_m = np.array(
            [rng.choice([-3.18, 2.3]), rng.uniform(-2, 2), rng.choice([0, rng.uniform(0.3, 1.6)])]
        )
        parts.append(
            box(low_m, low_m + size_m * [0.6, 1, 1], colorsys.hsv_to_rgb(*rng.uniform([0, 0, 0.15], 0.9)))
        )
    return parts


def _walls(look: Look, rng: np.random.Generator) -> list[Mesh]:
    parts = [box((-_WALL_M, -_WALL_M, -0.1), (_WALL_M, _WALL_M, 0), look.floor)]
    for quarter in range(4):
        wall = [box((-_WALL_M, _WALL_M, 0), (_WALL_M, _WALL_M + 0.1, 3.5), look.wall)]
        for _ in range(rng.integers(1, 5)):
            # Cupboards stand on the floor and pictures hang above them.
            left_m, width_m, standing = rng.uniform(-2.5, 2), rng.uniform(0.3, 1), rng.uniform() < 0.5
            bottom_m, depth_m = (
                (0, rng.uniform(0.2, 0.5)) if standing else (rng.uniform(1, 1.5), rng.uniform(0.01, 0.04))
            )
            colour = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0, 0.45), rng.uniform(0.3, 0.9))
            top_m = bottom_m + rng.uniform(0.4, 1.1)
            wall.append(
                box((left_m, _WALL_M - depth_m, bottom_m), (left_m + width_m, _WALL_M, top_m), colour)
            )
        parts.append(
            join(wall).moved(np.zeros(3), np.linalg.matrix_power([[0, -1, 0], [1, 0, 0], [0, 0, 1]], quarter))
        )
    return parts


def _on_legs(
    low_m: tuple[float, float], high_m: tuple[float, float], top_m: float, colour: Colour
) -> list[Mesh]:
    legs = [
        box((x_m, y_m, 0), (x_m + 0.03, y_m + 0.03, top_m - 0.03), (0.25, 0.25, 0.26))
        for x_m in (low_m[0] + 0.01, high_m[0] - 0.04)
        for y_m in (low_m[1] + 0.01, high_m[1] - 0.04)
    ]
    return [box((*low_m, top_m - 0.03), (*high_m, top_m), colour), *legs]


def shelf_corners_m(layout: Layout) -> Floats:
    """Of the top, in order round it; none if the item has no shelf."""
    if layout.shelf_edge_m is None:
        return np.zeros((0, 3))
    half_m, near_m, far_m = (
        kit.SHELF_WIDTH_M / 2,
        layout.shelf_edge_m,
        layout.shelf_edge_m + kit.SHELF_DEPTH_M,
    )
    corners_m = [(-half_m, near_m), (half_m, near_m), (half_m, far_m), (-half_m, far_m)]
    return np.array([(*corner_m, SHELF_TOP_M) for corner_m in corners_m])


def _kit(layout: Layout, look: Look) -> list[Mesh]:
    thing, parts = layout.thing, []
    if thing is None:
        return []
    start_m, target_m = (
        np.array(place_m) - [0, 0, thing.half_m[Z]] for place_m in (layout.start_m, layout.target_m)
    )
    if layout.shelf_edge_m is not None:
        near_m, _, far_m, _ = shelf_corners_m(layout)
        parts.append(box(near_m - [0, 0, _BOARD_M], far_m, look.shelf))
        parts.append(box((near_m[X], far_m[Y] - _BOARD_M, TABLE_TOP_M), far_m - [0, 0, _BOARD_M], look.shelf))
    lid = cup(0.042, 0.006, 0.0015, kit.LID_FLOOR_M, look.lid, 0.2).moved([0, 0, -kit.LID_FLOOR_M + 0.0002])
    if thing.is_sphere:
        parts += [lid.moved(start_m), lid.moved(target_m)]
    elif thing.kind in ("tube", "washer"):
        top_m = target_m + np.array([0.045, 0.05, -kit.LID_FLOOR_M])
        parts.append(box((start_m[X] - 0.045, start_m[Y] - 0.045, TABLE_TOP_M), top_m, look.shelf))
        radius_m = min(0.7 * thing.half_m[X], 0.008) if thing.kind == "tube" else 0.004
        peg = cup(
            radius_m,
            kit.PEG_M,
            radius_m / 2,
            kit.PEG_M,
            look.shelf if thing.kind == "tube" else look.steel,
            0.2,
        )
        under_m = [0, 0, -kit.LID_FLOOR_M]
        parts += [
            peg.moved(target_m + under_m),
            peg.moved(start_m + under_m) if thing.kind == "tube" else lid.moved(start_m),
        ]
    return parts


def thing_mesh(thing: Thing, look: Look) -> Mesh:
    """About the object's centre."""
    radius_m, _, half_height_m = thing.half_m
    if thing.is_box:
        return box(-thing.half_m, thing.half_m, look.block if thing.kind == "block" else look.stone)
    if thing.is_sphere:
        colour = {"ball": look.ball, "marble": look.marble, "bearing": look.steel}[thing.kind]
        return sphere(radius_m, colour, 0.2 if thing.kind == "ball" else 0.7)
    if thing.kind == "glass":
        mesh = cup(
            radius_m,
            2 * half_height_m,
            0.002,
            0.035,
            (0.9, 0.93, 0.95) if look.clear_glass else look.tumbler,
            0.3,
        )
    else:
        mesh = cup(radius_m, 2 * half_height_m, 0.0015 if thing.kind == "tube" else 0.011, 0, look.steel, 0.6)
    return mesh.moved([0, 0, -half_height_m])
