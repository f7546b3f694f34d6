"""What the cameras could not establish, put to the clinician with the score that each answer gives."""

from collections.abc import Iterator

from aratlive.models.arrays import Floats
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
    finger = item.finger.name.lower() if item.finger else ""
    return item.questions[topic].format(
        object=item.noun, place=item.goal.place, finger=finger, time_s=attempt.time_limit_s
    )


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


def needs_a_clinician(attempt: Attempt, questions: list[Question], with_experts: bool) -> bool:
    """Learned experts may settle a close call on what was in view, but not what no camera showed."""
    if attempt.progress.hidden or attempt.item.object_is_unseeable:
        return bool(questions)
    # They read the same track as the rules, so they cannot settle whether it shows a lift or a push.
    close_calls = {Topic.TARGET, Topic.RELEASE if attempt.item.has_object else Topic.BEGUN}
    return any(not with_experts or question.topic not in close_calls for question in questions)


def confirmations(attempt: Attempt, score: int) -> Iterator[Question]:
    """For a score that was reported without depth: what one view cannot rule out."""
    item = attempt.item
    if attempt.has_depth(attempt.active):
        return
    if score >= 2 and item.goal.touch:
        yield Question(Topic.TARGET, _wording(attempt, Topic.TARGET), score, 1)
    for topic in (Topic.POSTURE, Topic.GRASP) if score == 3 else ():
        yield Question(topic, _wording(attempt, topic), 3, 2)
