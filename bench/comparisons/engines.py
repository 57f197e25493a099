"""The `soybean` network on a 12 MP frame: through Spotwing, and as a user would run it in ONNX Runtime or ncnn."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench import contenders
from bench.comparisons.field import mask_accuracy
from bench.frames import field_frames
from bench.harness import Contender, Result, Run, Setup, race
from edge.bundle.archive import read_bundle
from edge.vision.segmentation.upsampling import best_class

MODEL = "soybean"
ALIGN_PX = 32


def compare(setup: Setup) -> Iterator[tuple[str, list[Result]]]:
    bundle, soybean = read_bundle(MODEL), setup.data / "soybean"
    accuracy = partial(mask_accuracy, soybean)
    field = [Contender(f"Spotwing {MODEL}", partial(contenders.spotwing_mask, MODEL), accuracy=accuracy)]
    for name in ("int8", "float"):
        if f"{name}.onnx" in bundle.members:
            graph = setup.scratch / f"{MODEL}-{name}.onnx"
            graph.write_bytes(bundle.member(f"{name}.onnx"))
            field.append(Contender(f"ONNX Runtime, {name}", partial(_onnx_runtime, graph), accuracy=accuracy))
    smooth = partial(_onnx_runtime, setup.scratch / f"{MODEL}-int8.onnx", smooth=True)
    field.insert(2, Contender("ONNX Runtime, int8, smooth outlines", smooth, accuracy=accuracy))
    field.append(Contender("ncnn, float", partial(_ncnn, setup.scratch), accuracy=accuracy))
    yield "The same graph on a 4000×3000 frame", race(field, field_frames(setup), setup)


def _onnx_runtime(graph: Path, threads: int, smooth: bool = False) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return partial(_whole_frame, lambda rgb: session.run(["scores"], {name: rgb[None]})[0], smooth=smooth)


def _ncnn(scratch: Path, threads: int) -> Run:
    """It gets the plain network up to its logits, so it is spared the test for unfamiliar ground."""
    import cv2
    import ncnn

    # Converted in another process, so that the converter's memory is not counted.
    subprocess.run([sys.executable, "-m", __name__, scratch], check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.load_param(str(scratch / "logits.ncnn.param"))
    net.load_model(str(scratch / "logits.ncnn.bin"))

    def logits(rgb: np.ndarray) -> np.ndarray:
        halved = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat.from_pixels(halved, ncnn.Mat.PixelType.PIXEL_RGB, *halved.shape[1::-1]))
            return np.array(extractor.extract("out0")[1])

    return partial(_whole_frame, logits)


def _whole_frame(score: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray, smooth: bool = False) -> np.ndarray:
    """Pad, run once, and enlarge: the best class in blocks, which is quickest, or else the scores, as Spotwing does."""
    import cv2

    height, width, _ = rgb.shape
    padded = cv2.copyMakeBorder(rgb, 0, -height % ALIGN_PX, 0, -width % ALIGN_PX, cv2.BORDER_REFLECT)
    scores, size = score(padded), padded.shape[1::-1]
    if not smooth:
        return cv2.resize(scores.argmax(0).astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)[:height, :width]
    planes = np.empty((len(scores), *padded.shape[:2]), np.uint8)
    for plane, enlarged in zip(scores, planes, strict=True):
        cv2.resize(plane, size, enlarged)
    return best_class(planes)[:height, :width]  # many times faster than np.argmax


def _convert_for_ncnn(scratch: Path) -> None:
    import pnnx
    import torch
    from export.segmenter.weights import unpack_weights

    from export.graphs import to_onnx
    from models.segmenter.lean import Lean

    class Logits(Lean):
        def forward(self, halved: torch.Tensor) -> torch.Tensor:
            return self.on_shrunk(halved).logits

    bundle = read_bundle(MODEL)
    network = Logits(len(bundle.manifest.classes)).eval()
    network.load_state_dict(unpack_weights(bundle, network))
    graph = to_onnx(network, np.zeros((1, 3, 256, 256), np.float32), ["logits"], {2: "height", 3: "width"})
    (scratch / "logits.onnx").write_bytes(graph)
    shapes = ["inputshape=[1,3,256,256]", "inputshape2=[1,3,512,512]"]  # two, so that the size stays free
    subprocess.run([Path(pnnx.__file__).with_name("pnnx"), "logits.onnx", "fp16=0", *shapes], cwd=scratch, check=True)


if __name__ == "__main__":
    _convert_for_ncnn(Path(sys.argv[1]))
