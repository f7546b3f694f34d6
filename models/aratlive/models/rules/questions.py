"""What the cameras could not establish, put to the clinician with the score that each answer gives."""

from collections.abc import Iterator

from aratlive.models.arrays import Floats
from aratlive.models.protocol.items import Target
from aratlive.models.protocol.topics import Question, Topic
from aratlive.models.rules.attempts import Attempt
from aratlive.models.rules.object_size import size_ratio
from aratlive.models.rules.observability import hand_rose
from aratlive.models.rules.opinions import observed_answers, task_opinion

_SCORE_IF_NO = {Topic.OBJECT: 0, Topic.BEGUN: 0, Topic.FINGER: 0, Topic.TARGET: 1}  # any other no makes a 2
_SETTLED = 0.12  # an answer whose chance is within this of certain is not asked for
_SUSPECTED = 0.2


def _wording(attempt: Attempt, topic: Topic) -> str:
    item = attempt.item
    thing, pours = item.object_kind or "hand", item.target is Target.GLASS
    if topic is Topic.FINGER and item.finger:
        return f"Was the {thing} held between the thumb and the {item.finger.name.lower()} finger?"
    grasp = (
        "against the side of the index finger"
        if thing == "stone"
        else "with the pads of the thumb and fingers"
    )
    return {
        Topic.BEGUN: f"Was the {thing} held and lifted?"
        if item.has_object
        else "Did the hand start towards the head?",
        Topic.TARGET: "Was the water poured?" if pours else f"Did the {thing} reach the {item.target.value}?",
        Topic.RELEASE: f"Was the {thing} set down and let go without fumbling?",
        Topic.GRASP: f"Was the {thing} held {grasp}?" if item.has_object else "Did the palm make the touch?",
        Topic.TIME: f"Did it take under {attempt.time_limit_s:g} s, from when the hand began to move?",
        Topic.OBJECT: f"Was it this item's own {thing}? If not, repeat the item with it.",
        Topic.SPILL: "Was it poured without spilling?",
        Topic.POSTURE: "Did the back stay against the chair, with a normal, unaided arm movement?",
    }[topic]


def open_questions(attempt: Attempt, belief: Floats) -> tuple[list[Question], Floats]:
    """Those that stand between the evidence and a score, and the belief if each is answered yes."""
    answers = observed_answers(attempt)
    doubtful = [topic for topic, yes in answers.items() if _SETTLED < yes < 1 - _SETTLED]
    if attempt.item.object_is_unseeable and answers[Topic.BEGUN] <= _SETTLED and hand_rose(attempt.motion):
        doubtful.insert(0, Topic.BEGUN)  # it is never seen, so it is never seen to stay
    if doubtful:  # a yes to all must not pass over a failure that the other experts suspect
        suspected = {
            Topic.BEGUN: belief[0] > _SUSPECTED and Topic.FINGER not in doubtful,
            Topic.TARGET: belief[1] > _SUSPECTED,
        }
        doubtful = [t for t, yes in answers.items() if t in doubtful or (suspected.get(t) and yes > 0.5)]
    if_yes = task_opinion(attempt, answers | dict.fromkeys(doubtful, 1.0))
    best = int(if_yes.argmax())
    if best >= 2 and size_ratio(attempt.item, attempt.motion):
        doubtful.insert(0, Topic.OBJECT)
    asked = [
        Question(topic, _wording(attempt, topic), best, _SCORE_IF_NO.get(topic, 2)) for topic in doubtful
    ]
    asked += [q for q in confirmations(attempt, best) if asked and q.topic not in doubtful]
    return [question for question in asked if question.score_if_no < best], if_yes


def confirmations(attempt: Attempt, score: int) -> Iterator[Question]:
    """For a score that was reported without depth: what one view cannot rule out."""
    item = attempt.item
    if attempt.has_depth(attempt.active):
        return
    if score >= 2 and not item.has_object:
        yield Question(Topic.TARGET, _wording(attempt, Topic.TARGET), score, 1)
    for topic in (Topic.POSTURE, Topic.GRASP) if score == 3 else ():
        yield Question(topic, _wording(attempt, topic), 3, 2)
