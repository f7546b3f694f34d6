"""H.264 and HEVC, from a file or a camera, through a real server and back out of its records."""

import socket
import threading
import time
from contextlib import suppress
from fractions import Fraction
from itertools import islice

import av
import numpy as np
import pytest
import simplejpeg

from aratlive.edge_client.client import Client, ServerError, start_message
from aratlive.edge_client.sources.h264 import AsH264
from aratlive.edge_client.sources.live_camera import LiveCamera
from aratlive.edge_client.sources.packets import AnnexB, PacketChain
from aratlive.edge_client.sources.recording import Recording
from aratlive.edge_client.sources.synchronize import synchronize
from aratlive.models.geometry.camera import Camera
from aratlive.models.runtime.decoding import JpegCopier
from aratlive.v1 import assessment_pb2 as pb
from aratlive.v1 import records_pb2 as rpb
from tests.support import RENDERED, Scripted, ask, new_visit, score_of, send

SIZE_PX, COUNT = (96, 64), 50
ENCODERS = {
    "h264": ("libx264", {"x264-params": "bframes=0:keyint=12:scenecut=0"}),
    "h264 with B-frames": ("libx264", {"x264-params": "bframes=3:b-adapt=0:keyint=12:scenecut=0"}),
    "hevc": (
        "libx265",
        {"x265-params": "bframes=3:b-adapt=0:keyint=12:scenecut=0:log-level=none:pools=none"},
    ),
}


def numbered(index, size_px=SIZE_PX):
    """Its left half's brightness says which frame it is."""
    image = np.random.default_rng(0).integers(0, 256, (*size_px[::-1], 3), np.uint8)
    image[:, : size_px[0] // 2] = 20 + 4 * index
    return image


def number_of(frame):
    return round((simplejpeg.decode_jpeg(frame.jpeg)[:, :32].mean() - 19) / 4)


def write(path, kind="h264", size_px=SIZE_PX, rate_hz=30):
    encoder, options = ENCODERS[kind]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(encoder, rate=rate_hz, options={"crf": "10", **options})
        stream.width, stream.height = size_px
        for index in range(COUNT):
            frame = av.VideoFrame.from_ndarray(numbered(index, size_px), format="rgb24")
            frame.pts, frame.time_base = index, Fraction(1, rate_hz)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def passed_through(path):
    recording = Recording(path, pass_through=True)
    return start_message(recording, "ball", "left"), list(recording.steps())


def codecs(frame_sets):
    return {frame.WhichOneof("video") for frame_set in frame_sets for frame in frame_set.frames}


@pytest.fixture(scope="module")
def rater(server):
    with Client(server) as client:
        yield client.as_rater("Ann")


@pytest.mark.parametrize("encoded_here", [False, True])
def test_a_trial_scores_as_it_does_in_jpeg(client, rendered_events, encoded_here):
    recording = Recording(RENDERED["normal"], pass_through=not encoded_here)
    *frame_sets, _ = (AsH264(recording) if encoded_here else recording).steps()
    assert codecs(frame_sets) == {"h264"}
    found = list(client.assess(Scripted(recording.cameras, frame_sets), "block-5cm", "right"))[-1].assessment
    expected = rendered_events("normal")[-1].assessment
    assert score_of(found.task) == score_of(expected.task) == 3
    assert found.lift_off_s == pytest.approx(expected.lift_off_s, abs=0.1)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mts"])
@pytest.mark.parametrize("kind", ENCODERS)
def test_video_is_kept_as_it_was_sent_and_given_back_as_jpeg(rater, tmp_path, kind, suffix):
    _, steps = trial = passed_through(write(tmp_path / f"side{suffix}", kind))
    assert codecs(steps[:-1]) == {kind[:4]}
    trial_id = send(rater, trial, visit_id=new_visit(rater, video_consent=True).id).trial_id

    def stored(**options):
        request = rpb.GetVideoRequest(trial_id=trial_id, page=rpb.Page(size=7), **options)
        return [one for page in rater.pages(rater.records.GetVideo, request) for one in page.frame_sets]

    assert [one.frames for one in stored(as_sent=True)] == [one.frames for one in steps[:-1]]
    jpegs = stored()
    assert [number_of(one.frames[0]) for one in jpegs] == list(range(COUNT))
    # A page that is asked for out of turn, as at another replica, is decoded from the key frame before it.
    for last_seq in (2, 10, 11, 22, 23, 40):
        page = ask(rater, "GetVideo", trial_id=trial_id, page=rpb.Page(size=4, token=str(last_seq)))
        assert list(page.frame_sets) == jpegs[last_seq + 1 : last_seq + 5]


def test_the_packets_of_a_fast_cameras_skipped_frames_still_arrive(tmp_path):
    _, steps = passed_through(write(tmp_path / "side.mp4", "h264 with B-frames", rate_hz=60))
    copier = JpegCopier()
    assert [number_of(copier.copy(one).frames[0]) for one in steps[:-1]] == list(range(0, COUNT, 2))


def test_a_stream_that_is_joined_names_no_picture_from_before_its_key_frame(tmp_path):
    """As from a live camera, whose packets are timed as they arrive."""
    chain, copier, numbers = PacketChain(), JpegCopier(), []
    with av.open(str(write(tmp_path / "camera.ts", "hevc"))) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count, annex_b = 1, AnnexB(stream)
        for arrival, packet in enumerate(islice(container.demux(stream), 40)):
            packet.pts = arrival
            pictures = stream.decode(packet)
            if arrival > 2:
                chain.add("hevc", annex_b.rewrite(packet), arrival)
            for picture in pictures:
                chain.note_picture(picture.pts)
                if frame := chain.take(picture.pts):
                    numbers.append(number_of(copier.copy(pb.FrameSet(frames=[frame])).frames[0]))
    assert numbers[:20] == list(range(12, 32))


def without_its_key_frame(steps, folder):
    return steps[1:]


def changing_to(size_px):
    def changed(steps, folder):
        _, other = passed_through(write(folder / "other.mp4", size_px=size_px))
        return [*steps[:12], *other[12:]]

    return changed


def with_a_packet_cut_short(steps, folder):
    packet = steps[12].frames[0].h264.packets[0]
    packet.data = packet.data[: len(packet.data) // 2]
    return steps


def with_noise_for_a_packet(steps, folder):
    steps[5].frames[0].h264.packets[0].data = np.random.default_rng(0).bytes(500)
    return steps


def naming_pictures_that_never_come(steps, folder):
    for step in steps[:-1]:
        step.frames[0].h264.picture_time_s = -1
    return steps


def with_a_jpeg_too(steps, folder):
    steps[3].frames[0].jpeg = b"x"
    return steps


def with_too_many_packets(steps, folder):
    steps[3].frames[0].h264.packets.extend([pb.Packet(data=b"x")] * 128)
    return steps


def with_no_time(steps, folder):
    steps[3].frames[0].h264.packets[0].time_s = float("nan")
    return steps


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (without_its_key_frame, "Frame set 1, camera 'side': the H.264 stream must begin with a key frame"),
        (
            changing_to((64, 64)),
            "Frame set 13, camera 'side': the H.264 stream is 64x64, not the declared 96x64",
        ),
        (changing_to((640, 480)), "Frame set 13, camera 'side': the H.264 stream is .*declared"),
        (with_a_packet_cut_short, "Frame set 13, camera 'side': the H.264 stream is corrupt"),
        (with_noise_for_a_packet, "Frame set 6, camera 'side': the H.264 stream is corrupt"),
        (naming_pictures_that_never_come, "does not give the pictures that its frames name"),
        (with_a_jpeg_too, "both a JPEG and video"),
        (with_too_many_packets, "over 128 packets"),
        (with_no_time, "time is not a number"),
    ],
)
def test_a_bad_stream_is_refused_with_its_cause(client, tmp_path, spoil, cause):
    start, steps = passed_through(write(tmp_path / "side.mp4"))
    with pytest.raises(ServerError, match=cause) as refused:
        send(client, (start, spoil(steps, tmp_path)))
    assert refused.value.code.name == "INVALID_ARGUMENT"


@pytest.mark.parametrize("kind", ["h264", "hevc"])
def test_a_network_cameras_packets_pass_through_from_its_next_key_frame(client, tmp_path, kind):
    transport_stream = write(tmp_path / "camera.ts", kind).read_bytes()
    listening = threading.Event()

    def serve(listener):
        with suppress(OSError), listener.accept()[0] as connection:
            half = len(transport_stream) // 2
            connection.sendall(transport_stream[:half])
            listening.wait(30)
            for start in range(half, len(transport_stream), 188):
                connection.sendall(transport_stream[start : start + 188])
                time.sleep(0.03)  # or the frames would come faster than they are taken
            time.sleep(1)
            camera.stop_listening(shots)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        camera = LiveCamera("side", f"tcp://127.0.0.1:{listener.getsockname()[1]}")
        shots = camera.listen(pass_through=True)
        listening.set()
        frame_sets = []
        for frame_set in islice(synchronize([camera.shots(shots)]), COUNT):
            frame_sets.append(frame_set)
            if sum(codecs([one]) == {kind} for one in frame_sets) == 2:
                break
        camera.close()
    copier = JpegCopier()
    numbers = [number_of(copier.copy(one).frames[0]) for one in frame_sets]
    assert codecs(frame_sets[-2:]) == {kind} and numbers == sorted(set(numbers))
    source = Scripted([Camera.uncalibrated("side", SIZE_PX)], frame_sets)
    assert sum(event.HasField("ack") for event in client.assess(source, "ball", "left")) == len(frame_sets)
