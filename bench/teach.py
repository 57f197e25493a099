"""`spotwing teach` beside training on every mask: `python -m bench.teach DATA/potato-uav --gsd-mm 2.7 --out DIR`.

The true masks of the training photos give the answers, through the page's server. With --points, the places are
chosen blindly instead, as a user's own file might have them. For an unseen field, --start-from must not have seen it.
"""

import argparse
import json
import shutil
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
from scipy import ndimage

from edge.vision.loading import load_model
from models.datasets.formats.legend import UNLABELLED
from models.datasets.masks import read_mask_set
from models.evaluation.confusion import confusion, scores_by_class
from spotwing.sim.inputs import data_scenario
from spotwing.sim.runners.session import simulate
from spotwing.teach.label_folder import LabelFolder, folder_for
from spotwing.teach.page.server import TeachServer
from spotwing.teach.pipeline import Teaching, TeachOptions
from spotwing.teach.points import Answer, write_points

FORGIVEN_PX = 3  # a person who is shown the edge of a leaf names the leaf


def asked_by_masks(truths, classes, count, waits_s):
    """Return an `ask` that answers the page's questions, and times each with the photo's new result."""

    def ask(session):
        def call(url, request=None):
            with urllib.request.urlopen(url, request and json.dumps(request).encode()) as reply:
                return reply.read()

        def answer_all(url):
            state = json.loads(call(f"{url}state"))
            while len(state["marks"]) < count and (spot := state["question"]):
                photo, x, y, *_ = session.folder.pieces[spot[0]].answer_at(*spot[1:], "")
                near = truths[photo][max(y - FORGIVEN_PX, 0) : y + FORGIVEN_PX + 1]
                label = truths[photo][y, x] or near[:, max(x - FORGIVEN_PX, 0) : x + FORGIVEN_PX + 1].max()
                start_s = time.perf_counter()
                if label == UNLABELLED:
                    state = json.loads(call(f"{url}skip", {"spot": spot}))
                    continue
                request = {"spot": spot, "label": state["classes"].index(classes[label])}
                state = json.loads(call(f"{url}answer", request))
                call(f"{url}result/{spot[0]}")
                waits_s.append(time.perf_counter() - start_s)
            call(f"{url}train", {"spot": None})

        TeachServer(session).run(answer_all)

    return ask


def blind_points(truths, classes, count, seed):
    """A tenth are soil. The rest are shared between the classes: half on any pixel, half on any plant."""
    random, names = np.random.default_rng(seed), list(truths)
    plant_labels = np.resize(np.arange(1, len(classes)), count - count // 10)
    places = {}
    for label in range(len(classes)):
        found = [ndimage.label(truths[name] == label)[0] for name in names]
        areas = [np.bincount(plants.ravel()) for plants in found]
        plants = [(at, plant) for at, each in enumerate(areas) for plant in range(1, len(each)) if each[plant] >= 20]
        places[label] = found, plants, np.array([areas[at][plant] for at, plant in plants])
    for number, label in enumerate([*plant_labels, *[0] * (count // 10)]):
        found, plants, areas = places[label]
        by_area = label == 0 or number // (len(classes) - 1) % 2
        at, plant = plants[random.choice(len(plants), p=areas / areas.sum() if by_area else None)]
        y, x = random.choice(np.argwhere(found[at] == plant))
        yield Answer(names[at], int(x), int(y), classes[label])


def ious(pairs, classes):
    found = scores_by_class(sum(confusion(truth, mask, len(classes)) for truth, mask in pairs))["iou"]
    return float(np.nanmean(found)), found.round(3).tolist()


def bundle_ious(path, samples, classes):
    model, table = load_model(path), np.full(256, UNLABELLED, np.uint8)
    table[: len(model.classes)] = [classes.index(name) for name in model.classes]
    return ious(((truth, table[model.scan(rgb).mask]) for rgb, truth in (sample.read() for sample in samples)), classes)


def train_on_every_mask(arguments, samples, classes, out):
    """The same training as teach's, on the true masks of the same photos."""
    teaching = Teaching(options_for(arguments, samples, classes, out), print, print)
    folder = LabelFolder(folder_for(out), classes[1])
    teaching.take(folder)
    truths = {sample.image.name: sample.read()[1] for sample in samples}
    folder.write_masks((truths[piece.photo] for piece in folder.pieces), classes, "nothing: they are the true ones")
    teaching.train(folder, classes)


def options_for(arguments, samples, classes, out, points=None):
    shutil.rmtree(folder_for(out), ignore_errors=True)
    given = {name: getattr(arguments, name) for name in ("gsd_mm", "start_from", "steps", "seed", "threads")}
    photos = [sample.image for sample in samples]
    return TeachOptions(photos=photos, crop=classes[1], weeds=classes[2:], out=out, points=points, **given)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.teach", description=__doc__)
    parser.add_argument("data", type=Path, help="a set of masks whose classes are soil, the crop, then weeds")
    parser.add_argument("--out", type=Path, required=True, help="keeps the bundles; the one of every mask is reused")
    parser.add_argument("--points", action="store_true", help="answer at places that teach did not choose")
    parser.add_argument("--sim", action="store_true", help="also fly the bundle and the oracle")
    parser.add_argument("--split", default="test")
    parser.add_argument("--start-from", type=Path)
    parser.add_argument("--gsd-mm", type=float)
    parser.add_argument("--steps", type=int)
    for name, default in {"photos": 30, "answers": 50, "seed": 0, "threads": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    data = read_mask_set(arguments.data)
    classes, waits_s = ("soil", *data.classes[1:]), []
    samples = [data.train[at] for at in np.unique(np.linspace(0, len(data.train) - 1, arguments.photos).astype(int))]
    truths = {sample.image.name: sample.read()[1] for sample in samples}
    taught, outlined = arguments.out / "taught.spotwing", arguments.out / "every-mask.spotwing"
    points = arguments.out / "points.csv" if arguments.points else None
    if points:
        write_points(points, blind_points(truths, classes, arguments.answers, arguments.seed))
    ask = asked_by_masks(truths, classes, arguments.answers, waits_s)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    options = options_for(arguments, samples, classes, taught, points)
    print(*Teaching(options, ask, lambda line: print(line, file=sys.stderr)).run(), sep="\n")
    print(f"{time.perf_counter() - start_s:.0f} s, and {time.process_time() - start_cpu_s:.0f} s of processor time")
    if waits_s:
        print(f"wait after an answer: median {np.median(waits_s):.3f} s, longest {max(waits_s):.3f} s")
    if not outlined.exists():
        train_on_every_mask(arguments, samples, classes, outlined)
    ours, theirs = (bundle_ious(path, data.split(arguments.split), classes) for path in (taught, outlined))
    print(f"mean IoU {ours[0]:.3f} {ours[1]}; every mask {theirs[0]:.3f} {theirs[1]}; ratio {ours[0] / theirs[0]:.3f}")
    for oracle in (False, True) if arguments.sim else ():
        scenario = data_scenario(arguments.data, str(taught), split=arguments.split, oracle=oracle)
        figures = simulate(scenario).figures
        print(
            "oracle" if oracle else "taught", {key: figures[key] for key in ("weed_hit", "plants_hit", "area_sprayed")}
        )


if __name__ == "__main__":
    main()
