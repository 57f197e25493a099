"""The `soybean` network on a 12 MP frame: through Spotwing, and as a user would run it in ONNX Runtime or ncnn."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bench import contenders
from bench.field import mask_accuracy
from bench.frames import field_frames
from bench.harness import Contender, Result, Run, Setup, race
from edge.bundle.archive import read_bundle

MODEL = "soybean"
ALIGN_PX = 32
STEM_PX = 4  # the first layer reads this many pixels of a row as one


def compare(setup: Setup) -> Iterator[tuple[str, list[Result]]]:
    bundle, soybean = read_bundle(MODEL), setup.data / "soybean"
    accuracy = partial(mask_accuracy, soybean)
    field = [Contender(f"Spotwing {MODEL}", partial(contenders.spotwing_mask, MODEL), accuracy=accuracy)]
    for name in ("int8", "float"):
        if f"{name}.onnx" in bundle.members:
            graph = setup.scratch / f"{MODEL}-{name}.onnx"
            graph.write_bytes(bundle.member(f"{name}.onnx"))
            field.append(Contender(f"ONNX Runtime, {name}", partial(_onnx_runtime, graph), accuracy=accuracy))
    field.append(Contender("ncnn, float", partial(_ncnn, graph), accuracy=accuracy))
    yield "The same graph on a 4000×3000 frame", race(field, field_frames(setup), setup)


def _onnx_runtime(graph: Path, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return partial(_whole_frame, lambda rgb: session.run(["scores"], {session.get_inputs()[0].name: rgb[None]})[0])


def _ncnn(graph: Path, threads: int) -> Run:
    """It gets the layers from the first convolution to the logits, so it is spared the test for unfamiliar ground."""
    import ncnn

    # Converted in another process, so that the converter's memory is not counted.
    subprocess.run([sys.executable, "-m", __name__, graph], check=True, capture_output=True)
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.load_param(str(graph.with_name("layers.ncnn.param")))
    net.load_model(str(graph.with_name("layers.ncnn.bin")))

    def logits(rgb: np.ndarray) -> np.ndarray:
        planes = rgb.reshape(len(rgb), -1, 3 * STEM_PX).transpose(2, 0, 1).astype(np.float32, order="C")
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(planes))
            return np.array(extractor.extract("out0")[1])

    return partial(_whole_frame, logits)


def _whole_frame(score: Callable[[np.ndarray], np.ndarray], rgb: np.ndarray) -> np.ndarray:
    """Pad, run once, and enlarge the best class in blocks, which is the quickest ordinary way to a full-size mask."""
    import cv2

    height, width, _ = rgb.shape
    padded = cv2.copyMakeBorder(rgb, 0, -height % ALIGN_PX, 0, -width % ALIGN_PX, cv2.BORDER_REFLECT)
    classes = score(padded).argmax(0).astype(np.uint8)
    return cv2.resize(classes, padded.shape[1::-1], interpolation=cv2.INTER_NEAREST)[:height, :width]


def _convert_for_ncnn(graph: Path) -> None:
    import onnx
    import pnnx

    model = onnx.load(graph)
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    last = next(node for node in model.graph.node if node.op_type == "ReduceMax")
    # The first layer gives a column too many, and the converter loses the cut. Padding one side only does the same.
    for cut in (node for node in model.graph.node if node.name == "/stem/Slice"):
        cut.op_type = "Identity"
        del cut.input[1:]
        next(attribute for attribute in first.attribute if attribute.name == "pads").ints[-1] = 0
    model = onnx.shape_inference.infer_shapes(model)
    onnx.save(
        onnx.utils.Extractor(model).extract_model(first.input[:1], last.input[:1]), graph.with_name("layers.onnx")
    )
    shapes = [f"[1,{3 * STEM_PX},{side},{side // STEM_PX}]" for side in (256, 512)]  # two, so that the size stays free
    converter = [Path(pnnx.__file__).with_name("pnnx"), "layers.onnx", "fp16=0"]
    subprocess.run([*converter, f"inputshape={shapes[0]}", f"inputshape2={shapes[1]}"], cwd=graph.parent, check=True)


if __name__ == "__main__":
    _convert_for_ncnn(Path(sys.argv[1]))
