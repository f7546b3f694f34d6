"""Everything about a recording's appearance, none of which affects the movement."""

import colorsys
from dataclasses import dataclass, replace

import numpy as np

Colour = tuple[float, float, float]  # RGB, from 0 to 1

_SKIN = np.array(
    [[247, 216, 196], [228, 180, 150], [196, 142, 104], [150, 100, 68], [104, 66, 45], [66, 43, 33]]
)
_HAIR = (
    (0.06, 0.05, 0.05),
    (0.2, 0.12, 0.08),
    (0.38, 0.24, 0.13),
    (0.7, 0.58, 0.36),
    (0.55, 0.55, 0.55),
    (0.82, 0.81, 0.8),
)
_MASKS = ((0.6, 0.78, 0.9), (0.92, 0.92, 0.9), (0.1, 0.1, 0.12))


@dataclass(frozen=True)
class Attire:
    hair: Colour
    hair_length: float  # 0 is cropped and 1 covers the ears and neck
    shirt: Colour
    sleeve: float  # 1 ends at the elbow and 2 at the wrist
    trousers: Colour
    mask: Colour | None = None
    glasses: Colour | None = None  # of their frames


@dataclass(frozen=True)
class Look:
    seed: int  # draws the details: textures, camera placement, noise and which frames are lost
    skin_tone: float  # 0 is very light and 1 very dark
    attire: Attire
    wall: Colour
    floor: Colour
    table: Colour
    shelf: Colour
    chair: Colour
    texture: float  # contrast of grain and mottling
    light_direction: tuple[float, float, float]  # towards the light, for a right-arm trial
    light: Colour
    ambient: float  # the share of light that comes from all round
    block: Colour
    ball: Colour
    stone: Colour
    steel: Colour
    marble: Colour
    tumbler: Colour
    lid: Colour
    camera_jitter: float  # 0 is the nominal rig; 1 moves cameras by up to about 20 cm
    blur_px: float
    noise: float  # standard deviation, in levels of 255
    crf: int  # H.264's constant rate factor; higher is more compressed
    dropped_share: float  # of each view's frames
    therapist: bool
    therapist_reaches: bool
    therapist_skin_tone: float
    therapist_attire: Attire
    wheelchair: bool = False
    clear_glass: bool = False
    clutter: int = 0  # things that stand about the room
    pattern: float = 0.0  # contrast of the floor's tiles and the walls' stripes
    rest_of_kit: bool = False  # it stands on the table, on the untested side
    barrel: float = 0.0  # the lenses' first radial coefficient, negated
    shutter: float = 0.0  # the share of a frame's time for which it is exposed


def skin_colour(tone: float) -> Colour:
    red, green, blue = (float(np.interp(tone, np.linspace(0, 1, len(_SKIN)), row)) / 255 for row in _SKIN.T)
    return red, green, blue


def sample_look(seed: int) -> Look:
    rng = np.random.default_rng([seed, 3])

    def colour(
        saturation: tuple[float, float], value: tuple[float, float], hue: tuple[float, float] = (0, 1)
    ) -> Colour:
        return colorsys.hsv_to_rgb(rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value))

    def wood_or(other: Colour, share: float, value: tuple[float, float]) -> Colour:
        wood = colour((0.35, 0.65), value, (0.07, 0.115))
        return wood if rng.uniform() < share else other

    def attire() -> Attire:
        sleeve = rng.uniform(1.6, 1.9) if rng.uniform() < 0.4 else rng.uniform(0.35, 0.8)
        hair = _HAIR[rng.integers(len(_HAIR))]
        return Attire(
            hair, rng.uniform(), colour((0.05, 0.8), (0.2, 0.9)), sleeve, colour((0, 0.5), (0.12, 0.5))
        )

    warmth, brightness = rng.uniform(-0.06, 0.07), rng.uniform(0.88, 1.1)
    look = Look(
        seed=seed,
        skin_tone=rng.uniform(),
        attire=attire(),
        wall=colour((0, 0.25), (0.6, 0.95)),
        floor=wood_or(colour((0, 0.25), (0.3, 0.7)), 0.25, (0.4, 0.7)),
        table=wood_or(colour((0, 0.2), (0.5, 0.85)), 0.3, (0.45, 0.8)),
        shelf=wood_or(colour((0, 0.2), (0.25, 0.85)), 0.7, (0.35, 0.75)),
        chair=colour((0, 0.6), (0.15, 0.5)),
        texture=rng.uniform(0.02, 0.14),
        light_direction=(rng.uniform(-0.6, 0.6), rng.uniform(-0.25, 0.6), 1.0),
        light=(brightness * (1 + warmth), brightness, brightness * (1 - warmth)),
        ambient=rng.uniform(0.45, 0.65),
        block=wood_or(colour((0.6, 0.9), (0.5, 0.9)), 0.6, (0.65, 0.9)),
        ball=colour((0.7, 0.9), (0.45, 0.8), (-0.02, 0.015)),
        stone=colour((0, 0.1), (0.3, 0.55)),
        steel=colour((0, 0.06), (0.5, 0.78), (0.55, 0.65)),
        marble=colour((0.6, 0.95), (0.5, 0.9)),
        tumbler=colour((0.1, 0.8), (0.6, 0.95)),
        lid=colour((0, 0.3), (0.35, 0.85)),
        camera_jitter=rng.uniform(0.3, 1),
        blur_px=rng.uniform(0.45, 1.0),
        noise=rng.uniform(0.5, 3),
        crf=int(rng.integers(21, 30)),
        dropped_share=rng.uniform(0, 0.04) * (rng.uniform() < 0.3),
        therapist=bool(rng.uniform() < 0.25),
        therapist_reaches=bool(rng.uniform() < 0.6),
        therapist_skin_tone=rng.uniform(),
        therapist_attire=attire(),
    )
    return _as_in_a_clinic(look, np.random.default_rng([seed, 10]))


def _as_in_a_clinic(look: Look, rng: np.random.Generator) -> Look:
    def sometimes(share: float) -> bool:
        return bool(rng.uniform() < share)

    def dressed(attire: Attire) -> Attire:
        return replace(
            attire,
            sleeve=rng.uniform(1.85, 2.0) if attire.sleeve > 1 and sometimes(0.6) else attire.sleeve,
            mask=_MASKS[rng.integers(len(_MASKS))] if sometimes(0.15) else None,
            glasses=_HAIR[rng.integers(len(_HAIR))] if sometimes(0.35) else None,
        )

    if sometimes(0.2):  # the kit's blocks are bare wood, and so are many tables
        hue, saturation, value = rng.uniform([0.07, 0.35, 0.55], [0.115, 0.6, 0.8])
        table, block = (
            colorsys.hsv_to_rgb(hue, saturation, value * share) for share in (1, rng.uniform(0.9, 1.15))
        )
        look = replace(look, table=table, block=block, shelf=block)
    return replace(
        look,
        attire=dressed(look.attire),
        therapist_attire=dressed(look.therapist_attire),
        wheelchair=sometimes(0.25),
        clear_glass=sometimes(0.5),
        clutter=int(rng.integers(8, 40)) if sometimes(0.6) else 0,
        pattern=rng.uniform(0.05, 0.25) if sometimes(0.5) else 0.0,
        rest_of_kit=sometimes(0.4),
        barrel=rng.uniform(0.05, 0.2) if sometimes(0.4) else 0.0,
        shutter=rng.uniform(0.5, 1.0) if sometimes(0.35) else 0.0,
    )
