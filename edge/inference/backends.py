"""What can run a graph. Named, not imported, so that `--help` loads no library."""

from typing import NamedTuple


class Backend(NamedTuple):
    runner: str  # a class that follows `session.Runner`
    advice: str  # for when it is asked for and absent
    gpu: bool = False


_ORT = "edge.inference.onnx_runtime:OnnxRuntime"
_GPU_BUILD = "Install onnxruntime-gpu (on a Jetson, the build for its JetPack)"

BACKENDS = {  # the values of --provider, best first
    "tensorrt": Backend(_ORT, _GPU_BUILD, gpu=True),
    "cuda": Backend(_ORT, _GPU_BUILD, gpu=True),
    "cpu": Backend(_ORT, "Install onnxruntime (on a Jetson, the onnxruntime-gpu wheel built for its JetPack)"),
}
