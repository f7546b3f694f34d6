"""Fits what the detectors get wrong, on renders whose truth is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from aratlive.models.arrays import Floats, lengths, unit
from aratlive.models.perception.landmarks import WRIST
from aratlive.models.processes import on_all_cores
from aratlive.models.protocol.definitions import Site
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.state import joint_centres
from aratlive.models.state.body_estimator import KNUCKLES, landmark_mixes
from aratlive.models.state.body_filter import DEPTH_PAIRS, OFFSET_LANDMARKS
from aratlive.models.state.detector_errors import DetectorErrors, HeadSite
from aratlive.models.state.record import BODY_JOINTS, JOINTS, RATE_HZ
from aratlive.models.state.replay import replayed_motion
from aratlive.training.footage import read_footage

_MAD_TO_SIGMA = 1.4826
_MOST_TRIALS = 66  # the landmarks' few figures need no more
# An adult's, for a site that too few trials touched.
_USUAL_SITES: dict[Site, HeadSite] = {
    "crown": HeadSite(offset_m=(0.02, 0, 0.16), sigma_m=0.02),
    "occiput": HeadSite(offset_m=(-0.12, 0, 0.04), sigma_m=0.04),
}
_LEAST_TOUCHES = 5
_SHRINKAGE = 0.01  # keeps an offset small in postures that the renders seldom take


def fit_detector_errors(trials: Sequence[Path]) -> DetectorErrors:
    """All but the measures' corrections, which need the segmenter."""
    by_view = [view for views in on_all_cores(_landmark_errors, trials[:_MOST_TRIALS]) for view in views]
    offsets_m, *spreads_m = map(np.array, zip(*by_view, strict=True))
    varying_m, whole_m, depth_m = (np.nanmedian(part, axis=0) for part in spreads_m)
    # A landmark that every view draws too high is no view's own error. `joint_centres` moves it.
    offsets_m[..., 1] -= np.median(offsets_m[..., 1], axis=0)
    errors = DetectorErrors(
        offset_sigma_m=_rounded(_spread(offsets_m[:, :OFFSET_LANDMARKS], (0, 2))),
        sigma_m=_rounded(np.concatenate([varying_m[:OFFSET_LANDMARKS], whole_m[OFFSET_LANDMARKS:]])),
        depth_sigma_m=_rounded(depth_m),
        head_sites=_USUAL_SITES,
    )
    samples = [sample for sample in on_all_cores(partial(_joint_errors, errors), trials) if sample]
    to_centres_m = {
        joint: list(map(_rounded, _joint_offsets_m(joint, samples))) for joint in joint_centres.CORRECTED
    }
    sites = dict(_USUAL_SITES)
    for site in sites:
        touches_m = np.array([sample.touch_m for sample in samples if sample.site == site])
        if len(touches_m) >= _LEAST_TOUCHES:
            offset_m = np.median(touches_m, axis=0)
            forward_m, outward_m, up_m = _rounded(offset_m)
            # A gap is measured mostly along the scalp's normal, so that is the spread that counts.
            sigma_m = float(_spread((touches_m - offset_m) @ unit(offset_m), 0))
            sites[site] = HeadSite(offset_m=(forward_m, outward_m, up_m), sigma_m=round(sigma_m, 4))
    return errors.model_copy(update={"joint_offsets_m": to_centres_m, "head_sites": sites})


def _rounded(values: Floats) -> list[float]:
    return [round(float(value), 4) for value in values]


def _spread(values: Floats, axis: int | tuple[int, ...]) -> Floats:
    return np.asarray(_MAD_TO_SIGMA * np.median(np.abs(values), axis=axis))


def _landmark_errors(trial: Path) -> list[tuple[Floats, ...]]:
    """For each view that showed the body from the side, by landmark: its fixed offset, its spread
    about that, and its spread about the truth. Then each depth pair's."""
    footage = read_footage(trial)
    mixes = landmark_mixes(footage.setup)
    found: list[tuple[Floats, ...]] = []
    for view, camera in enumerate(footage.setup.cameras):
        of_body, of_hand, of_depth = [], [], []
        for seen in footage.observations:
            frame = round(seen.time_s * RATE_HZ)
            body, hand = (seen.views[view].body, seen.views[view].hand) if seen.views else (None, None)
            if body and not body.seen_from_above:
                true_m = camera.to_camera(mixes @ footage.true_arrays["pose"][frame])
                of_body.append((camera.normalise(mixes @ body.points_px) * true_m[:, 2:] - true_m)[:, :2])
                of_depth.append(np.diff((mixes @ body.shape_m[:, 2] - true_m[:, 2])[DEPTH_PAIRS])[:, 0])
            if hand:
                true_m = camera.to_camera(footage.true_arrays["hand"][frame].astype(float))
                misses_m = (camera.normalise(hand.points_px) * true_m[:, 2:] - true_m)[:, :2]
                of_hand.append([misses_m[WRIST], misses_m[KNUCKLES].mean(axis=0)])
        if of_body:
            body_m, hand_m = np.array(of_body), np.array(of_hand or np.full((1, 2, 2), np.nan))
            offset_m = np.median(body_m, axis=0)
            whole_m = np.concatenate([_spread(body_m, (0, 2)), _spread(hand_m, (0, 2))])
            varying_m = _spread(body_m - offset_m, (0, 2))
            found.append((offset_m, varying_m, whole_m, _spread(np.array(of_depth), 0)))
    return found


@dataclass(frozen=True)
class _JointErrors:
    """Of some frames of one trial."""

    features: Floats  # frames x posture features
    misses_m: dict[str, Floats]  # by joint: from where it was put to where it was
    site: Site | None  # if the palm touched one, with the head upright
    touch_m: Floats  # the hand's middle knuckle then, from between the ears


def _joint_errors(errors: DetectorErrors, trial: Path) -> _JointErrors | None:
    footage = read_footage(trial)
    motion, recorder = replayed_motion(footage.setup, errors, footage.observations)
    frames = np.flatnonzero(motion.hand_seen * motion.body_depth_known * motion.depth_known)[::4]
    if recorder.body is None or not len(frames):
        return None
    setup, pose_m, hand_m = footage.setup, footage.true_arrays["pose"], footage.true_arrays["hand"]
    true_m = dict(zip(JOINTS[len(BODY_JOINTS) :], hand_m.swapaxes(0, 1), strict=True))
    true_m["shoulder"], true_m["elbow"] = pose_m[:, setup.arm.shoulder], pose_m[:, setup.arm.elbow]
    true_m["other_shoulder"] = pose_m[:, setup.other_arm.shoulder]
    joints_m, to_patient = motion.joints_m[frames], recorder.body.estimator.to_patient
    touch, is_touching = setup.item.goal.touch, footage.true_arrays["labels"][: len(motion)] == Phase.PR
    site, touch_m = None, np.zeros(3)
    if touch and is_touching.any() and "head-bend" not in footage.truth["reasons"]:
        knuckle_m, head_m = motion.joints_m[is_touching][
            :, [JOINTS.index("middle_mcp"), JOINTS.index("head")]
        ].swapaxes(0, 1)
        site, touch_m = touch.site, np.median(knuckle_m - head_m, axis=0)
    return _JointErrors(
        np.array([joint_centres.posture_features(frame_m) for frame_m in joints_m.astype(float)]),
        {
            name: to_patient(true_m[name][frames]) - joints_m[:, JOINTS.index(name)]
            for name in joint_centres.CORRECTED
        },
        site,
        touch_m,
    )


def _joint_offsets_m(joint: str, samples: Sequence[_JointErrors]) -> Floats:
    """By least absolute deviations, since a lost track is far out. Each trial counts the same."""
    design = np.concatenate([sample.features[:, joint_centres.features_of(joint)] for sample in samples])
    misses_m = np.concatenate([sample.misses_m[joint] for sample in samples])
    shares = np.concatenate([np.full(len(sample.features), 1 / len(sample.features)) for sample in samples])
    penalty = _SHRINKAGE * np.diag(np.arange(design.shape[1]) > 0)
    offsets_m = np.zeros((design.shape[1], 3))
    for _ in range(10):
        weights = shares / np.maximum(lengths(misses_m - design @ offsets_m), 0.002)
        weighted = design.T * weights / weights.sum()
        offsets_m = np.linalg.solve(weighted @ design + penalty, weighted @ misses_m)
    return offsets_m
