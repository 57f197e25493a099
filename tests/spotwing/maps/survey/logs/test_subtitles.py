import av
import numpy as np
import pytest
import shapely

from edge.errors import InputError
from edge.ground.pose import Pose
from spotwing.maps.survey.geotags import Given
from spotwing.maps.survey.logs.subtitles import Subtitles
from tests.spotwing.maps.survey.overlaps.test_agreement import FRAME, WEED, photo
from tests.spotwing.maps.surveys import read_layer

MINI = "[iso : 100] [focal_len : 240] [latitude: {:.7f}] [longitude: {:.7f}] [rel_alt: 4.000 abs_alt: 510.000]"


def write_srt(path, form, count=10):
    """Fly north at 3 m/s, with a subtitle five times a second."""
    times = [f"00:00:{at / 5:06.3f}".replace(".", ",") for at in range(count + 1)]
    texts = (form.format(*FRAME.to_degrees(3.5 + 0.6 * at, 4.5)) for at in range(count))
    path.write_text(
        "".join(f"{n + 1}\r\n{times[n]} --> {times[n + 1]}\r\n{text}\r\n\r\n" for n, text in enumerate(texts))
    )


@pytest.mark.parametrize(
    ("form", "given"),
    [
        (f'<font size="28">SrtCnt : 1\r\n2024-01-18 10:23:26.397\r\n{MINI} </font>', Given(heading="track")),
        (MINI.replace("240", "24.00") + " [gb_yaw: 0.1 gb_pitch: -90.0 gb_roll: 0.0]", Given()),
        ("[focal_len : 240] [latitude : {:.7f}] [longtitude : {:.7f}] [altitude: 510]", Given(4.0, heading=0.0)),
        ("F/2.8, GPS ({1:.7f}, {0:.7f}, 10), D 2.80m, H 4.00m, H.S 3.00m/s", Given(heading="track", focal_px=1331)),
        (
            "RTK ({1:.7f}, {0:.7f}, 28), HOME (1, 2, 3m), H 4.0m, F.PRY (-5.3°, 2.1°, 8°), G.PRY (-90.0°, 0.0°, 0.1°)",
            Given(focal_px=1331),
        ),
    ],
)
def test_each_of_djis_layouts_places_a_frame_between_two_fixes(tmp_path, form, given):
    write_srt(tmp_path / "DJI_0001.SRT", form)
    view = Subtitles(tmp_path / "DJI_0001.MP4", given).shot_at("frame", 0.5, (1920, 1080)).view(FRAME)
    assert (*view.pose[1:4], view.pose.yaw_rad) == pytest.approx((5.0, 4.5, 4.0, 0.0), abs=0.02)
    assert view.lens.focal_px == pytest.approx(1331, abs=1)  # 24 mm across a 4:3 sensor's diagonal


@pytest.mark.parametrize(
    ("form", "time_s", "cause"),
    [
        (MINI + " [gb_yaw: 3 gb_pitch: -10.0 gb_roll: 0.0]", 0.5, "away from straight down"),
        (MINI + " [tilt_pitch: -10.0]", 0.5, "may say that the camera was tilted"),
        (MINI, 9.0, "has no position for it"),
        (MINI.format(0, 0), 0.5, "holds no positions"),
    ],
)
def test_a_frame_that_the_subtitles_cannot_place_is_refused(tmp_path, form, time_s, cause):
    write_srt(tmp_path / "a.srt", form)
    with pytest.raises(InputError, match=cause):
        Subtitles(tmp_path / "a.mp4", Given(heading="track")).shot_at("frame", time_s, (1920, 1080))


def test_a_video_is_mapped_by_its_subtitles(run_map, tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 5, width=400, height=300, bit_rate=20_000_000)
        for at in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(photo(Pose(0, 3.5 + 0.6 * at, 4.5, 4.0)))))
        container.mux(stream.encode())
    assert "Put DJI's a.SRT beside it" in run_map(tmp_path / "a.mp4", "--model", "painted")[2]
    write_srt(tmp_path / "a.srt", MINI.replace("240", "360"))
    assert "Give --heading" in run_map(tmp_path / "a.mp4", "--model", "painted")[2]
    assert run_map(tmp_path / "a.mp4", "--model", "painted", "--heading", "track")[0] == 0
    shapes, columns = read_layer(tmp_path / "maps/weeds.geojson")
    longitudes, latitudes = shapely.get_coordinates(shapes[columns["state"] == "weed"]).T
    assert np.abs(np.dot((1, 1j), FRAME.to_metres(latitudes, longitudes)) - WEED).max() < 0.45
