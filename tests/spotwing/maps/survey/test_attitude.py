"""Each maker's tags, in the forms and conventions of its own documents."""

import math

import numpy as np
import pytest
from PIL.ExifTags import Base

from edge.errors import InputError
from spotwing.maps.survey.geotags import Given, shot_of
from spotwing.maps.survey.tags import read_tags
from tests.spotwing.maps.surveys import save_photo


def tags(form, *angles):
    names = (form.format(axis) for axis in ("Roll", "Pitch", "Yaw"))
    return "".join(f"<{name}>{value}</{name}>" for name, value in zip(names, angles, strict=True) if value is not None)


def skydio(name, *angles):
    return f'<sky:{name} rdf:parseType="Resource">{tags("sky:{}", *angles)}</sky:{name}>'


def pose(folder, make, xmp, given=Given(10.0), exif=()):  # noqa: B008
    exif = {Base.FocalLengthIn35mmFilm: 24, **dict(exif)}
    path = save_photo(folder / "a.jpg", np.zeros((96, 128, 3), np.uint8), (50, 10), xmp, exif, make=make)
    return shot_of(read_tags(path), given).pose


ATTRIBUTES = 'sky:Roll="0" sky:Pitch="-80" sky:Yaw="120"'


@pytest.mark.parametrize(
    ("make", "xmp", "roll_deg"),
    [
        ("Skydio", skydio("CameraOrientationNED", 0, -80, 120) + skydio("CameraOrientationFLU", 0, 80, 15), 0),
        ("Skydio", f"<sky:CameraOrientationNED {ATTRIBUTES}/>", 0),
        ("Skydio", f"<sky:CameraOrientationNED><rdf:Description {ATTRIBUTES}/></sky:CameraOrientationNED>", 0),
        ("Parrot", tags("parrot:Camera{}Degree", 0, -80, 120) + tags("Camera:{}", 0, 10, 120), 0),
        ("Autel Robotics/XL801", tags("drone:Gimbal{}Degree", "+0.00", -80, 120), 0),
        ("Autel Robotics/XT705", tags("Camera:{}", 3, 10, 120), 3),
        ("Camera/XL715", tags("Camera:{}", 0, -80, 120), 0),
        ("Sony", tags("Camera:{}", "300/100", "1000/100", "240/2"), 3),
        ("senseFly/S.O.D.A.", tags("Camera:{}", 3, 10, 120), -3),
    ],
    ids=lambda value: str(value)[:14],
)
def test_every_makers_way_of_saying_ten_degrees_forward_gives_the_same_pose(tmp_path, make, xmp, roll_deg):
    assert list(map(math.degrees, pose(tmp_path, make, xmp)[4:7])) == pytest.approx([roll_deg, 10, 120], abs=1e-6)


@pytest.mark.parametrize(
    ("make", "xmp", "cause"),
    [
        ("Skydio", skydio("CameraOrientationNED", 0, -8, 120) + skydio("CameraOrientationFLU", 0, 8, 15), "away from"),
        ("Skydio", skydio("CameraOrientationFLU", 0, 8, 15), "CameraOrientationFLU"),
        ("Camera", tags("Camera:{}", 0, -10, 0), "away from"),
        ("Autel Robotics/XL999", tags("Camera:{}", 0, -10, 0), "pitch convention"),
        ("Other", tags("Camera:{}", 0, -90, 0), "pitch convention"),
        ("Other", tags("Camera:{}", None, 80, None), "away from"),
        ("Other", tags("Camera:{}", 0, "level", 0), "tag Camera:Pitch"),
        ("Teledyne FLIR", tags("exif:Camera{}", "0/1", "-5/1", "0/1"), "tag exif:CameraPitch"),
        ("DJI", "<drone-dji:GimbalPitchDegree>-5</broken>", "damaged XMP"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_photo_that_may_show_the_horizon_is_never_taken_as_straight_down(tmp_path, make, xmp, cause):
    with pytest.raises(InputError, match=f"a.jpg: .*{cause}"):
        pose(tmp_path, make, xmp, Given(10.0, heading=0.0))


def test_angles_in_a_comment_are_not_passed_over(tmp_path):
    with pytest.raises(InputError, match="UserComment"):
        pose(tmp_path, "Pi", "", Given(10.0, heading=0.0), {Base.UserComment: b"ASCII\0\0\0Roll=1, Pitch=-12.5"})


def test_a_height_above_the_ground_is_used_as_a_fraction_but_not_when_it_is_a_stand_in(tmp_path):
    xmp = tags("Camera:{}", 0, 0, 0) + "<Camera:AboveGroundAltitude>{}</Camera:AboveGroundAltitude>"
    assert pose(tmp_path, "Parrot", xmp.format("11534336/262144"), Given()).above_ground_m == 44
    with pytest.raises(InputError, match=r"AboveGroundAltitude too low.*--height-m"):
        pose(tmp_path, "Parrot", xmp.format("1.000"), Given())
