"""Keeps when each camera's picture was no evidence, and says whether a score can stand without it."""

from collections.abc import Iterator
from dataclasses import dataclass

from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.perception.view_state import PictureFault
from aratlive.models.protocol.reasons import Reason, ReasonCode
from aratlive.models.rules.attempts import Attempt
from aratlive.models.state.record import RATE_HZ

_MIN_SPELL_S = 0.4  # a shorter one hides too little to change a score
_BEFORE_ONSET_S = 0.3  # a movement first seen just after a spell may have begun in it
_MIN_UNCHANGING_OVERLAP_S = 1.0  # a picture is rightly the same until the movement starts
_SAME_SPELL_S = 0.25
_NOTED_SHIFT_SHARE = 0.015  # of the picture's longer side: some centimetres at the patient
_WORDS = {
    PictureFault.FROZEN: (ReasonCode.PICTURE_FROZEN, "froze {when}. Check its cable and software."),
    PictureFault.UNCHANGING: (
        ReasonCode.PICTURE_FROZEN,
        "showed the same picture {when}, so it may have frozen.",
    ),
    PictureFault.DARK: (ReasonCode.TOO_DARK, "was too dark {when}. Check the lights and the lens."),
    PictureFault.MOVED_TOO_FAR: (
        ReasonCode.CAMERA_MOVED,
        "had moved too far to be used {when}. Fix it in place.",
    ),
    PictureFault.BACKGROUND_LOST: (
        ReasonCode.CAMERA_MOVED,
        "moved or was covered, and could not be used {when}. Fix it in place, and stand clear of it.",
    ),
}


@dataclass
class _Spell:
    view: int
    fault: PictureFault
    start_s: float
    end_s: float


class PictureLog:
    def __init__(self, setup: TrialSetup) -> None:
        self._setup = setup
        self._spells: list[_Spell] = []
        self._latest: dict[int, _Spell] = {}
        self._greatest_shift_px: dict[int, float] = {}
        self._showed_patient: set[int] = set()

    def observe(self, observation: Observation) -> None:
        time_s = observation.time_s
        for view, seen in enumerate(observation.views):
            if seen.body or seen.hand:
                self._showed_patient.add(view)
        for view, state in observation.states.items():
            if state.motion and state.usable:
                shift_px = state.motion.shift_px(self._setup.cameras[view].size_px)
                self._greatest_shift_px[view] = max(self._greatest_shift_px.get(view, 0.0), shift_px)
            if state.fault:
                self._extend(_Spell(view, state.fault, max(time_s - state.fault_duration_s, 0.0), time_s))

    def _extend(self, spell: _Spell) -> None:
        latest = self._latest.get(spell.view)
        if latest and spell.start_s - latest.end_s < _SAME_SPELL_S:
            if spell.fault is PictureFault.FROZEN and latest.fault is PictureFault.UNCHANGING:
                latest.fault = PictureFault.FROZEN
            if spell.fault is latest.fault:
                latest.end_s = spell.end_s
                return
        self._spells.append(spell)
        self._latest[spell.view] = spell

    def blind_spots(self, attempt: Attempt, score: int) -> list[Reason]:
        """A finished task needs a working view only for its own span, and a failure for the whole trial."""
        views = self._needed_views()
        spells = [spell for spell in self._lasting_spells() if spell.view in views]
        for moment_s in sorted({spell.start_s for spell in spells}):
            together = {spell.view: spell for spell in spells if spell.start_s <= moment_s < spell.end_s}
            if together.keys() == views and _hides_the_task(list(together.values()), attempt, score):
                return [self._reason(spell) for spell in together.values()]
        return []

    def notes(self) -> Iterator[Reason]:
        """Each camera's longest spell of each fault, and any movement that was corrected."""
        longest_last = sorted(self._lasting_spells(), key=lambda spell: spell.end_s - spell.start_s)
        for spell in {(spell.view, spell.fault): spell for spell in longest_last}.values():
            if spell.fault is not PictureFault.UNCHANGING:
                yield self._reason(spell)
        for view, shift_px in sorted(self._greatest_shift_px.items()):
            camera = self._setup.cameras[view]
            if shift_px > _NOTED_SHIFT_SHARE * max(camera.size_px):
                text = f"Camera {camera.name!r} moved by {shift_px:.0f} pixels, and its picture was steadied."
                advice = " If it has stayed there, calibrate again." if camera.calibrated else ""
                yield Reason(ReasonCode.CAMERA_MOVED, text + advice)

    def _needed_views(self) -> set[int]:
        """A working camera that never showed the patient makes up for nothing."""
        return self._showed_patient or {spell.view for spell in self._lasting_spells()}

    def _lasting_spells(self) -> list[_Spell]:
        return [spell for spell in self._spells if spell.end_s - spell.start_s >= _MIN_SPELL_S]

    def _reason(self, spell: _Spell) -> Reason:
        code, words = _WORDS[spell.fault]
        when = f"from {spell.start_s:.1f} to {spell.end_s:.1f} s"
        return Reason(code, f"Camera {self._setup.cameras[spell.view].name!r} {words.format(when=when)}")


def _hides_the_task(together: list[_Spell], attempt: Attempt, score: int) -> bool:
    start_s, end_s = max(spell.start_s for spell in together), min(spell.end_s for spell in together)
    if end_s - start_s < _MIN_SPELL_S:
        return False
    if score < 2 or attempt.finish_frame is None:
        return True
    onset_s: float = (attempt.offset + attempt.active.start) / RATE_HZ
    finish_s: float = (attempt.offset + attempt.active.stop) / RATE_HZ
    overlap_s = min(end_s, finish_s) - max(start_s, onset_s)
    if any(spell.fault is PictureFault.UNCHANGING for spell in together):
        return overlap_s > _MIN_UNCHANGING_OVERLAP_S
    return start_s < finish_s and end_s > onset_s - _BEFORE_ONSET_S
