import pytest
import timm
from filelock import FileLock

from edge.bundle.archive import read_bundle
from spotwing.teach.label_folder import LabelFolder
from spotwing.teach.labeller.session import Spot
from spotwing.teach.page.server import TeachServer
from tests.spotwing.setup.calling import spotwing
from tests.spotwing.teach.fields import CROP_AT, write_answers, write_photos


@pytest.fixture
def teach(tmp_path, monkeypatch):
    """Runs the command with no network."""
    create = timm.create_model

    def offline(name, pretrained=False, **options):
        if pretrained:
            raise ConnectionError("no route to host")
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    write_photos(tmp_path / "photos", 1, size=(384, 384))
    common = [tmp_path / "photos", "--crop", "beet", "--out", tmp_path / "beet.spotwing", "--threads", 1]
    return lambda *more: spotwing("teach", *common, *more)


def test_one_photo_and_no_network_still_give_a_bundle_and_say_so(teach, tmp_path):
    (tmp_path / "photos" / "empty.jpg").touch()
    status, out, err = teach("--points", write_answers(tmp_path / "points.csv"), "--gsd-mm", 2, "--steps", 2)
    assert status == 1 and "empty.jpg: the file is empty" in err, err
    assert "no route to host" in err and "only one photo" in out and "model-labelled" in out
    manifest = read_bundle(tmp_path / "beet.spotwing").manifest
    assert (manifest.classes, manifest.crop, manifest.gsd_mm) == (("soil", "beet", "weed"), "beet", 2)
    assert manifest.thresholds["weed"] < 0.11


@pytest.mark.parametrize(("name", "cause"), [("beet", "No answer says weed"), ("weed", "No answer says beet")])
def test_answers_of_one_class_are_kept_but_not_trained_on(teach, tmp_path, name, cause):
    (tmp_path / "points.csv").write_text(f"photo,x,y,class\np0.jpg,100,32,{name}\n")
    status, _, err = teach("--points", tmp_path / "points.csv")
    assert status == 2 and cause in err and not (tmp_path / "beet.spotwing").exists()
    assert len(LabelFolder(tmp_path / "beet-labels", "beet").imported) == 1


def test_ctrl_c_loses_no_answer(teach, tmp_path, monkeypatch):
    def answer_once(server, ready):
        server._session.answer(Spot(0, *CROP_AT), "beet")
        server.server_close()
        raise KeyboardInterrupt

    monkeypatch.setattr(TeachServer, "run", answer_once)
    status, _, err = teach()
    assert status == 130 and "Every answer is saved" in err
    assert (tmp_path / "beet-labels" / "answers.csv").read_text() == "photo,x,y,class\np0.jpg,100,32,beet\n"


def test_a_second_run_cannot_save_over_the_first(teach, tmp_path):
    with FileLock(tmp_path / "beet-labels" / ".lock"):
        status, _, err = teach()
    assert status == 2 and "another spotwing teach" in err
