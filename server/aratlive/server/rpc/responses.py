"""Turns the pipeline's records into messages."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from aratlive.models.assessment import results
from aratlive.models.experts.bundle import Bundle
from aratlive.models.experts.panel import Reliance
from aratlive.models.perception.detector_store import WHEEL_REQUIREMENT
from aratlive.models.perception.detectors import BackendFacts
from aratlive.models.perception.observation import Observation
from aratlive.models.perception.trial_setup import TrialSetup
from aratlive.models.pipeline import Outcome, Trajectories
from aratlive.models.protocol.elements import TITLES
from aratlive.models.protocol.items import ITEMS
from aratlive.models.protocol.vocabulary import Phase
from aratlive.models.runtime.nvidia import gpu_name
from aratlive.models.runtime.processor import processor_name
from aratlive.models.state.record import BODY_JOINTS, JOINTS, RATE_HZ
from aratlive.server.limits import Limits
from aratlive.server.records.session import Caller
from aratlive.v1 import assessment_pb2 as pb


def provenance(bundle: Bundle, backend_name: str) -> pb.Provenance:
    return pb.Provenance(
        server_version=version("aratlive"),
        backend=backend_name,
        detectors=WHEEL_REQUIREMENT,
        bundle=bundle.card.name,
        bundle_sha256=bundle.digest,
        trained_on=bundle.card.trained_on,
        checked_on=bundle.card.checked_on,
    )


def description(
    source: pb.Provenance, limits: Limits, backend: BackendFacts, caller: Caller
) -> pb.DescribeResponse:
    items = [
        pb.Item(
            name=item.name,
            title=item.title,
            subscale=item.subscale,
            phases=[_phase(phase) for phase in item.phases],
        )
        for item in ITEMS
    ]
    check = pb.BackendCheck(
        device="CPU" if source.backend == "cpu" else gpu_name() or "",
        half_precision=backend.half_precision,
        disagreement_px=backend.error_px,
        processor=processor_name(),
    )
    return pb.DescribeResponse(
        items=items,
        provenance=source,
        limits=pb.Limits(**asdict(limits)),
        backend_check=check,
        caller=caller.name,
        role=caller.role.value if caller.role else "",
    )


def event(record: results.Event) -> pb.AssessResponse:
    match record:
        case results.PhaseStarted(phase, occurrence, start_s):
            started = pb.PhaseStarted(phase=_phase(phase), occurrence=occurrence, start_s=start_s)
            return pb.AssessResponse(phase_started=started)
        case results.PhaseScore():
            return pb.AssessResponse(phase_scored=_phase_score(record))
        case results.Completed():
            return pb.AssessResponse(completed=pb.Completed(**asdict(record)))


def landmarks(result: Observation, setup: TrialSetup) -> list[pb.ViewLandmarks]:
    messages = [pb.ViewLandmarks() for _ in result.views]
    for view, (seen, message) in enumerate(zip(result.views, messages, strict=True)):
        if seen.body:
            for (x_px, y_px), visibility in zip(seen.body.points_px, seen.body.visibility, strict=True):
                message.body.add(x_px=x_px, y_px=y_px, visibility=visibility)
        if seen.hand:
            for x_px, y_px in seen.hand.points_px:
                message.hand.add(x_px=x_px, y_px=y_px, visibility=1)
        if result.detection and view in result.detection.now_px:
            x_px, y_px = result.detection.now_px[view]
            message.object.CopyFrom(pb.Point(x_px=x_px, y_px=y_px, visibility=1))
        points = [*message.body, *message.hand, *[message.object] * message.HasField("object")]
        if view in result.states and (moved := result.states[view].motion):
            for point in points:
                point.x_px, point.y_px = moved.to_present(np.array([point.x_px, point.y_px]))
        if (camera := setup.cameras[view]).mirrored:
            for point in points:
                point.x_px = camera.size_px[0] - 1 - point.x_px
    return messages


def assessment(outcome: Outcome, setup: TrialSetup, source: pb.Provenance) -> pb.Assessment:
    record = outcome.assessment
    return pb.Assessment(
        status=pb.STATUS_DEFERRED if record.deferred else pb.STATUS_REPORTED,
        task=_estimate(record.task),
        phases=[_phase_score(phase) for phase in record.phases],
        reasons=[
            pb.Explanation(code=pb.Reason.Value(f"REASON_{reason.code.name}"), text=reason.text)
            for reason in record.reasons
        ],
        measures=map(_measure, record.measures),
        questions=[
            pb.Question(
                text=q.text,
                score_if_yes=q.score_if_yes,
                score_if_no=q.score_if_no,
                topic=pb.Topic.Value(f"TOPIC_{q.topic.name}"),
            )
            for q in record.questions
        ],
        gates=[pb.Gate(**asdict(gate)) for gate in record.gates],
        opinions=[
            pb.Opinion(
                expert=o.expert,
                probabilities=[] if o.probabilities is None else o.probabilities.tolist(),
                weight=o.weight,
                unfamiliar_sources=o.unfamiliar_sources,
            )
            for o in record.opinions
        ],
        plausible_scores=record.plausible_scores,
        elements=[
            pb.ElementRating(
                element=rating.element.name,
                title=TITLES[rating.element],
                phase=_phase(rating.phase),
                probability=rating.probability,
                implicated=rating.implicated,
                measures=map(_measure, rating.measures),
            )
            for rating in record.elements
        ],
        look_at=[pb.Focus(**_fields(focus)) for focus in record.look_at],
        layer_entropies=[pb.Entropy(**vars(layer)) for layer in record.layer_entropies],
        stage_entropies=[pb.Entropy(**vars(stage)) for stage in record.stage_entropies],
        reliance=[pb.Reliance(**_fields(token)) for token in record.reliance],
        corrected=record.corrected,
        provenance=source,
        item=setup.item.name,
        side=pb.Side.Value(f"SIDE_{setup.side.name}"),
        frame_rate_hz=outcome.frame_rate_hz,
        lift_off_s=outcome.lift_off_s,
        put_down_s=outcome.put_down_s,
        object_spans=[
            pb.ObjectSpan(
                mode=pb.ObjectMode.Value(f"OBJECT_MODE_{span.mode.name}"),
                start_s=span.start_s,
                end_s=span.end_s,
            )
            for span in outcome.object_spans
        ],
        time_limit_s=setup.time_limit_s,
        time_rule=pb.TimeRule.Value(f"TIME_RULE_{setup.time_rule.name}"),
    )


def motion(outcome: Outcome) -> pb.Assessment:
    """The bulky fields of an assessment."""
    return pb.Assessment(
        trajectories=_trajectories(outcome.trajectories) if outcome.trajectories else None,
        movement=[pb.Column(name=name, values=values) for name, values in outcome.motion.columns().items()],
    )


def _fields(record: results.Measure | results.Focus | Reliance) -> dict[str, Any]:
    return vars(record) | {"phase": _phase(record.phase) if record.phase else None}


def _measure(record: results.Measure) -> pb.Measure:
    return pb.Measure(**_fields(record))


def _trajectories(record: Trajectories) -> pb.Trajectories:
    message = pb.Trajectories(
        rate_hz=RATE_HZ, origin_m=record.origin_m.tolist(), axes=record.axes.ravel().tolist()
    )
    motion = record.motion
    for index, name in enumerate(JOINTS):
        of_body = name in BODY_JOINTS
        seen, imputed = (
            (motion.body_seen if of_body else motion.hand_seen) > 0,
            record.imputed & (not of_body),
        )
        origins = np.select([seen, imputed], [pb.ORIGIN_SEEN, pb.ORIGIN_IMPUTED], pb.ORIGIN_MISSING)
        forward_m, outward_m, up_m = (motion.joints_m[:, index].T * (seen | imputed)).tolist()
        sigma_m = motion.joint_sigma_m[:, index].tolist()
        message.joints.add(
            name=name,
            forward_m=forward_m,
            outward_m=outward_m,
            up_m=up_m,
            sigma_m=sigma_m,
            origins=origins.tolist(),
        )
    return message


def _phase(phase: Phase) -> pb.Phase.ValueType:
    return pb.Phase.Value(f"PHASE_{phase.name}")


def _estimate(estimate: results.Estimate) -> pb.Estimate:
    return pb.Estimate(
        score=estimate.score, probabilities=estimate.probabilities.tolist(), entropy=estimate.entropy
    )


def _phase_score(record: results.PhaseScore) -> pb.PhaseScore:
    return pb.PhaseScore(
        phase=_phase(record.phase),
        start_s=record.start_s,
        end_s=record.end_s,
        estimate=_estimate(record.estimate),
        occurrence=record.occurrence,
        revision=record.revision,
    )
