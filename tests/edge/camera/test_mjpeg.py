import io

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.camera.canvas import Canvas
from edge.camera.mjpeg import JpegFrame
from edge.errors import InputError
from edge.vision.evidence import Region


def jpeg(height=150, **options):
    stream = io.BytesIO()
    rgb = np.random.default_rng(0).integers(0, 256, (height, 70, 3), np.uint8)
    Image.fromarray(rgb).save(stream, "JPEG", **options)
    return stream.getvalue()


@given(
    st.lists(st.integers(1, 150), min_size=1, max_size=3),
    st.sampled_from(["4:2:0", "4:2:2", "4:4:4"]),
    st.sampled_from([{}, {"restart_marker_rows": 1}, {"progressive": True}, {"comment": jpeg(8)}]),
)
def test_any_rows_are_those_of_the_whole_picture(bottoms, subsampling, options):
    data = jpeg(subsampling=subsampling, **options)
    frame, whole = JpegFrame(data + bytes(100)), simplejpeg.decode_jpeg(data)
    assert frame.shape == whole.shape
    for bottom in bottoms:
        assert np.array_equal(frame[bottom // 2 : bottom, 5:60], whole[bottom // 2 : bottom, 5:60])


@pytest.mark.parametrize(("bottom", "decoded"), [(100, [144]), (1500, [1500])])
def test_a_frame_is_decoded_once_and_no_further_than_it_is_read(monkeypatch, bottom, decoded):
    decode, results = simplejpeg.decode_jpeg, []
    monkeypatch.setattr(simplejpeg, "decode_jpeg", lambda *a, **k: results.append(decode(*a, **k)) or results[-1])
    Canvas(70, 1500).paint(JpegFrame(jpeg(1500)), [Region(0, 0, 70, bottom)])
    assert list(map(len, results)) == decoded


@pytest.mark.parametrize("data", [jpeg()[:-500], jpeg()[:100], b"", b"no picture\xff\xd9"])
def test_a_frame_cut_short_is_refused(data):
    with pytest.raises(InputError, match="came damaged"):
        JpegFrame(data)


def test_a_frame_that_cannot_be_decoded_is_black():
    assert not JpegFrame(jpeg().replace(b"\xff\xda\x00\x0c", b"\xff\xda\x00\x03"))[0:64, 0:70].any()
