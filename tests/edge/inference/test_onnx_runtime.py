"""The GPU providers are played by a mock here: these tests show what is asked of them, not that they run."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from edge.errors import InputError
from edge.inference.onnx_runtime import PROVIDERS
from edge.inference.session import Session
from edge.vision.model import Resources

ONES = np.ones((2, 3), np.float32)


def adder(place="initializer", external=False, name="bias"):
    """Return a graph that adds 0, 1, 2 to each row, with those numbers kept in `place`."""
    bias = numpy_helper.from_array(np.arange(3, dtype=np.float32), name)
    if external:
        bias.ClearField("raw_data")
        bias.data_location = TensorProto.EXTERNAL
        bias.external_data.add(key="location", value="weights.bin")
    x, y = (helper.make_tensor_value_info(each, TensorProto.FLOAT, ["rows", 3]) for each in "xy")
    nodes = [helper.make_node("Add", ["x", name], ["y"])]
    if place == "constant":
        nodes.insert(0, helper.make_node("Constant", [], [name], value=bias))
    if place == "branch":
        branch = helper.make_graph(nodes, "branch", [], [y], [bias])
        nodes = [
            helper.make_node("Constant", [], ["yes"], value=numpy_helper.from_array(np.array(True))),
            helper.make_node("If", ["yes"], ["z"], then_branch=branch, else_branch=branch),
            helper.make_node("Identity", ["z"], ["y"]),
        ]
    graph = helper.make_graph(nodes, "adder", [x], [y], [bias] if place == "initializer" else [])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


@pytest.mark.parametrize("place", ["initializer", "constant", "branch"])
def test_a_graph_runs_with_its_weights_inside_and_is_refused_with_them_in_a_file(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weights.bin").write_bytes(bytes(12))
    assert Session(adder(place), Resources(), "m").run(ONES)[0].tolist() == [[1, 2, 3]] * 2
    with pytest.raises(InputError, match="m: the graph points at other files"):
        Session(adder(place, external=True), Resources(), "m")


def test_a_tensor_that_is_only_named_location_is_no_reference():
    assert Session(adder(name="location"), Resources(), "m").input_dtype == np.float32


def test_a_precompiled_engine_is_refused():
    graph = helper.make_graph([helper.make_node("EPContext", [], [], domain="com.microsoft")], "g", [], [])
    with pytest.raises(InputError, match="points at other files"):
        Session(helper.make_model(graph).SerializeToString(), Resources(), "m")


@given(st.integers(0, len(adder()) - 10), st.binary(max_size=8))
def test_a_cut_graph_gives_a_message(length, tail):
    with pytest.raises(InputError, match=r"^m: "):
        Session(adder()[:length] + tail, Resources(), "m")


def test_a_fixed_shape_refuses_any_other():
    session = Session(adder(), Resources(), "m", {"rows": 5})
    assert session.input_shape == (5, 3)
    with pytest.raises(InputError, match="m: the graph failed"):
        session.run(ONES)


def test_a_provider_that_is_asked_for_and_missing_is_an_error(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [PROVIDERS["cpu"]])
    assert Session(adder(), Resources(), "m").provider == "cpu"
    with pytest.raises(InputError, match="provider cuda: not installed"):
        Session(adder(), Resources(provider="cuda"), "m")
    with pytest.raises(InputError, match="unknown"):
        Session(adder(), Resources(provider="tpu"), "m")


def test_a_missing_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="Jetson"):
        Session(adder(), Resources(), "m")


def test_tensorrt_builds_at_load_into_a_cache_for_each_shape(gpu, tmp_path):
    assert {Session(adder(), Resources(), "m", {"rows": rows}).provider for rows in (2, 2, 4)} == {"tensorrt"}
    assert [session.runs for session in gpu.started] == [1, 1, 1]
    first, again, other = (Path(s.asked[PROVIDERS["tensorrt"]]["trt_engine_cache_path"]) for s in gpu.started)
    assert first == again != other
    assert first.is_dir() and first.is_relative_to(tmp_path)


def test_tensorrt_is_not_chosen_for_free_shapes(gpu):
    assert Session(adder(), Resources(), "m").provider == "cuda"


def test_a_silent_fall_back_is_reported_and_is_an_error_if_the_provider_was_asked_for(gpu):
    gpu.broken.update([PROVIDERS["tensorrt"], PROVIDERS["cuda"]])
    assert Session(adder(), Resources(), "m", {"rows": 2}).provider == "cpu"
    with pytest.raises(InputError, match="on cuda: its libraries did not load"):
        Session(adder(), Resources(provider="cuda"), "m")


def test_a_provider_that_loads_and_takes_no_node_is_not_the_one_reported(gpu):
    gpu.idle.add(PROVIDERS["tensorrt"])
    session = Session(adder(), Resources(), "m", {"rows": 2})
    assert (session.provider, session.runner.placement) == ("cuda", {"cuda": 1})
    with pytest.raises(InputError, match="on tensorrt: it took none of the nodes, which ran on cuda"):
        Session(adder(), Resources(provider="tensorrt"), "m", {"rows": 2})


def test_threads_are_counted_and_do_not_spin(gpu):
    Session(adder(), Resources(threads=2, memory_mb=200, provider="cpu"), "m")
    options = gpu.started[0].get_session_options()
    assert (options.intra_op_num_threads, options.enable_cpu_mem_arena) == (2, True)
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
