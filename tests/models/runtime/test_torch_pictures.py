"""Decoding onto a device and slicing what is there, with a CPU as the device."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import simplejpeg
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from aratlive.models.perception.detectors import PROBE
from aratlive.models.runtime.frames import Jpeg
from aratlive.models.runtime.torch_decoder import DeviceDecoder, JpegLibrary, find_library
from aratlive.models.runtime.torch_picture import DevicePicture

FRAME = PROBE.read_bytes()
PIXELS = simplejpeg.decode_jpeg(FRAME, fastupsample=True)
CPU = torch.device("cpu")


def with_thumbnail(jpeg):
    payload = b"Exif\0\0" + simplejpeg.encode_jpeg(np.zeros((8, 8, 3), np.uint8))
    return jpeg[:2] + b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload + jpeg[2:]


class Library:
    """Decodes as nvJPEG's wrappers do, into planes, and notes what it was given."""

    def __init__(self, failure=None):
        self.given, self._failure = [], failure

    def __call__(self, data, mode, device):
        self.given += [part.numpy().tobytes() for part in data]
        if self._failure:
            raise self._failure
        pictures = [simplejpeg.decode_jpeg(part.numpy(), mode, fastupsample=True) for part in data]
        return [torch.from_numpy(pixels).permute(2, 0, 1).contiguous().to(device) for pixels in pictures]


@settings(max_examples=300)
@given(st.slices(12), st.slices(20), st.booleans())
def test_a_picture_is_sliced_as_an_array_is(rows, columns, mirrored):
    planes = torch.arange(3 * 9 * 17).reshape(3, 9, 17).byte()
    array = planes.permute(1, 2, 0).numpy()
    picture = DevicePicture(planes.permute(1, 2, 0), mirrored)
    window = picture[rows, columns]
    np.testing.assert_array_equal(window, (array[:, ::-1] if mirrored else array)[rows, columns], strict=True)
    assert window.flags.c_contiguous and picture.shape == array.shape


@pytest.mark.parametrize("padding", [b"", b"\0" * 999, b"\xff" * 3, b"stale\xff\xd8\xff"])
@pytest.mark.parametrize("jpeg", [FRAME, with_thumbnail(FRAME)], ids=["bare", "thumbnail"])
def test_a_padded_frame_is_decoded_on_the_device(caplog, jpeg, padding):
    library = Library()
    decoder = DeviceDecoder(CPU, JpegLibrary("fake", library))
    plain, mirrored = decoder([Jpeg(jpeg + padding), Jpeg(FRAME, mirrored=True)])()
    assert library.given == [jpeg, FRAME] and decoder.fallbacks == 0 and not caplog.text
    np.testing.assert_array_equal(plain[:, :], PIXELS)
    np.testing.assert_array_equal(mirrored[:, :], PIXELS[:, ::-1])


@pytest.mark.parametrize("jpeg", [FRAME[:9000], with_thumbnail(FRAME)[:9000], FRAME[:100], b""], ids=len)
def test_a_frame_that_is_cut_short_is_named_and_never_reaches_the_device(caplog, jpeg):
    library = Library()
    whole, cut = DeviceDecoder(CPU, JpegLibrary("fake", library))([Jpeg(FRAME), Jpeg(jpeg)])()
    np.testing.assert_array_equal(whole[:, :], PIXELS)
    assert "corrupt" in cut.problem and library.given == [FRAME] and not caplog.text


def test_the_cpu_takes_what_the_device_refuses_and_says_so_without_flooding_the_log(caplog):
    decoder = DeviceDecoder(CPU, JpegLibrary("fake", Library(RuntimeError("nvjpegDecodeBatched failed"))))
    for _ in range(12):
        np.testing.assert_array_equal(decoder([Jpeg(FRAME)])()[0][:, :], PIXELS)
    assert decoder.fallbacks == 12
    assert [message.partition("(")[2] for message in caplog.messages] == [
        f"{count} so far): nvjpegDecodeBatched failed" for count in (1, 10)
    ]


def test_torchcodec_is_preferred_to_torchvision_and_having_neither_is_logged(monkeypatch, caplog):
    names = ["torchcodec.decoders", "torchvision.io"]
    for name in names:
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(decode_jpeg=Library()))
    for name in names:
        assert find_library().name == name and not caplog.text
        monkeypatch.setitem(sys.modules, name, None)
    assert find_library() is None and "decoded on the CPU" in caplog.text
