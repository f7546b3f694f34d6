"""Items are data: the manual states what the file holds, and a new item needs no code."""

from dataclasses import replace

import numpy as np
import pytest

from aratlive.models.assessment.decision import decide
from aratlive.models.errors import InputError
from aratlive.models.experts.panel import Panel
from aratlive.models.perception.landmarks import MOUTH_CORNERS
from aratlive.models.protocol.items import CATALOGUE, ITEMS, ITEMS_FILE, items_of, read_catalogue
from aratlive.models.protocol.vocabulary import Phase, Side, TimeRule
from aratlive.models.rules.measures import MEASURES
from aratlive.simulation.figure.patient import sample_patient
from aratlive.simulation.figure.performance import perform
from aratlive.simulation.observer import observe
from aratlive.training.replay import replayed_attempt
from tests.support import ROOT

SCORING_PAGE = (ROOT / "docs/scoring.md").read_text()
# The manual's own example, so that it is known to work.
DRINKING = (ROOT / "docs/extending.md").read_text().split("```toml\n")[1].split("```")[0]


def table(heading):
    """The cells of the scoring page's table that has this first heading, by each row's first."""
    lines = SCORING_PAGE.split(f"\n| {heading} |")[1].split("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip(" `†‡") for cell in line.strip("|").split("|")] for line in lines]
    return {first: rest for first, *rest in rows}


def amount(fault):
    unit = MEASURES[fault.measure].unit
    text = {"m": f"{100 * fault.limit:g} cm", "deg": f"{fault.limit:g}°", "count": f"{fault.limit:g}"}[unit]
    return f"{'under' if fault.above is None else 'over'} {text}"


def test_the_scoring_page_gives_each_faults_measure_and_limit():
    stated = {name: cells[:2] for name, cells in table("Fault").items()}
    assert stated == {name: [fault.measure, amount(fault)] for name, fault in CATALOGUE.faults.items()}


def test_the_scoring_page_gives_each_items_goal_norms_and_exceptions():
    def row(item):
        own = [
            f"{name} {amount(fault)}"
            for name, fault in item.faults.items()
            if fault != CATALOGUE.faults[name]
        ]
        own += [f"no {name}" for name in CATALOGUE.faults if name not in item.faults]
        norms_s = [f"{item.time_limits_s[TimeRule.NORMS, side]:g}" for side in (Side.RIGHT, Side.LEFT)]
        return [item.goal.place, ", ".join(norms_s), "; ".join(own)]

    assert table("Item") == {item.name: row(item) for item in ITEMS}


def test_the_scoring_page_gives_each_goals_and_each_terms_limits():
    stated, limits = table("Term"), CATALOGUE.limits
    for goal in CATALOGUE.goals.values():
        length_m = (
            goal.rise_m or goal.advance_m or (goal.touch.within_m if goal.touch else goal.pour.across_m)
        )
        assert f" {100 * length_m:g} cm" in stated[f"At the {goal.place}"][0]
    assert f" {CATALOGUE.goals['other-glass'].pour.thumb_below_deg:g}°" in stated["At the other glass"][0]
    assert f"rises {100 * limits.lift_m:g} cm" in stated["Lifted"][0]
    assert f"travels {100 * limits.set_out_m:g} cm" in stated["Started"][0]
    assert f"Under {limits.time_s:g} s" in table("Rule")["5s` (default)"][0]
    assert f"within {limits.trial_s:g} s counts" in SCORING_PAGE


def test_the_scoring_page_gives_each_phases_elements_and_their_faults():
    def cell(movement, phase):
        elements = movement.phases[phase].elements if phase in movement.phases else {}
        return ", ".join(
            f"{name} ({', '.join(faults)})" if faults else name for name, faults in elements.items()
        )

    carry, touch = CATALOGUE.movements["carry"], CATALOGUE.movements["touch"]
    stated = {phase: cells[1:] for phase, cells in table("Phase").items()}
    assert stated == {phase: [cell(carry, phase), cell(touch, phase)] for phase in carry.phases}


def test_an_item_that_names_an_unknown_fault_is_refused():
    with pytest.raises(InputError, match="'drink' needs 'hiccup'"):
        items_of(
            read_catalogue(
                ITEMS_FILE.read_text() + DRINKING.replace('faults = ["trunk"', 'faults = ["hiccup"')
            )
        )


def drinking(share_of_the_way, lean_m=0.0):
    """The virtual patient brings a glass this far towards the mouth, puts it back and lets go."""
    patient = sample_patient(0, [3])
    pour, sip = (perform(patient, item, Side.RIGHT, 0, "normal", 0.6) for item in ("pour", "hand-to-mouth"))
    lift, touch = pour.truth.best_spans[Phase.MTR].start - 3, sip.truth.best_spans[Phase.PR].start
    rise = share_of_the_way * (1 - np.cos(np.linspace(0, np.pi, 30))) / 2
    shares = np.concatenate([rise, np.full(20, share_of_the_way), rise[::-1]])

    def path(of_pour, at_mouth):
        carried = of_pour[lift] + np.multiply.outer(shares, at_mouth - of_pour[lift])
        return np.concatenate([of_pour[:lift], carried, of_pour[lift::-1]])

    pose_m, hand_m = sip.pose_m[touch] + [0, lean_m, 0], pour.hand_m[lift].copy()
    glass_m = pose_m[MOUTH_CORNERS].mean(axis=0) + np.array([0, 0.05, -0.03])
    hand_m += glass_m - pour.object_m[lift]
    pose_m[[16, 18, 20, 22]] = pour.pose_m[lift, [16, 18, 20, 22]] + glass_m - pour.object_m[lift]
    return replace(
        pour,
        pose_m=path(pour.pose_m, pose_m),
        hand_m=path(pour.hand_m, hand_m),
        object_m=path(pour.object_m, glass_m),
    )


@pytest.mark.parametrize(("share_of_the_way", "lean_m", "score"), [(1, 0, 3), (1, 0.22, 2), (0.4, 0, 1)])
def test_the_drinking_task_is_added_by_data_alone(bundle, share_of_the_way, lean_m, score):
    *_, drink = items_of(read_catalogue(ITEMS_FILE.read_text() + DRINKING))
    motion = observe(drink, drinking(share_of_the_way, lean_m), bundle.errors, np.random.default_rng(2))
    limit_s = drink.time_limits_s[TimeRule.FIVE_SECONDS, Side.RIGHT]
    attempt = replayed_attempt(bundle, bundle.errors, drink, limit_s, motion)
    assert decide(motion, attempt, Panel(bundle, {}).task(attempt), [], []).task.score == score
    titles = [drink.phase_titles[phase] for phase in drink.phases if attempt.last(phase)]
    assert titles[: 4 if score > 1 else 3] == ["reach", "lift", "sip", "return"][: 4 if score > 1 else 3]
