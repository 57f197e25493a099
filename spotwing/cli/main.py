"""The `spotwing` command: picks a sub-command, and turns a user's mistake into a message."""

import importlib
import os
import sys
from collections.abc import Sequence

from edge.errors import InputError

# A command's module is imported only when it is called, so that each pays for its own libraries alone.
COMMANDS = {
    "demo": ("field.demo", "Fly a drawn field, offline, and picture what was sprayed."),
    "scan": ("models.scan", "Run a model on photos, folders or video."),
    "teach": ("models.teach", "Teach it your field from unlabelled photos and about 50 answers."),
    "train": ("models.train", "Train a model on labelled photos and write its bundle."),
    "import": ("models.import_model", "Wrap your own ONNX model as a bundle."),
    "eval": ("models.eval", "Measure a model's accuracy on labelled photos."),
    "inspect": ("models.inspect", "Show a model's classes, scale, size, data credit and accuracy."),
    "init": ("vehicle.init", "Write a rig file, and the autopilot's parameters and script."),
    "plan": ("field.plan", "Plan missions that cover a field, sortie by sortie."),
    "doctor": ("vehicle.doctor", "Check the rig, autopilot, camera and model before a flight."),
    "calibrate": ("vehicle.calibrate", "Measure the lens, the mount and the delays."),
    "valves": ("vehicle.valves", "Prime or flush the valves on the ground."),
    "run": ("vehicle.run", "Fly: find weeds and log them, and with --spray open the valves."),
    "sim": ("field.sim", "Fly a field of labelled photos in simulation and score it."),
    "replay": ("field.replay", "Make a logged flight's decisions again, or with another model."),
    "report": ("field.report", "Write an HTML report of a flight."),
    "map": ("field.map", "Make weed, prescription and as-applied maps, and spray missions."),
    "bench": ("vehicle.bench", "Measure latency, memory and the highest safe speed on this device."),
}
EXTRAS = {
    "video": ("av",),
    "maps": ("rasterio", "pyogrio", "pyproj"),
    "calibrate": ("cv2",),
    "spores": ("skimage", "scipy"),
    "train": ("torch", "torchvision", "timm", "sklearn", "xgboost", "onnxmltools", "matplotlib", "filelock"),
}
WRONG_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141
TERMINATED = 143


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 when done, 1 when a check failed or inputs were skipped, 2 for a wrong call or unusable input."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if name in ("-h", "--help"):
            print(_overview())
        elif name == "--version":
            print("spotwing", importlib.import_module("importlib.metadata").version("spotwing"))
        else:
            _run(name, rest)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(BROKEN_PIPE)
    except Exception as error:
        message = _explain(error, name)
        if message is None:
            raise
        print(message, file=sys.stderr)
        sys.exit(WRONG_INPUT)
    sys.exit(0)


def _overview() -> str:
    commands = "\n".join(f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "Usage: spotwing COMMAND [OPTIONS]\n\nTurns a drone with a Raspberry Pi or Jetson into a spot sprayer.\n\n"
        f"Commands:\n{commands}\n\nStart with `spotwing demo`. `spotwing COMMAND --help` gives a command's options."
    )


def _run(name: str, arguments: list[str]) -> None:
    if name not in COMMANDS:
        import difflib

        near = difflib.get_close_matches(name, COMMANDS, n=1)
        advice = f"Did you mean {near[0]}?" if near else "`spotwing --help` lists them."
        raise InputError(f"spotwing {name}: no such command. {advice}")
    if name != "train":
        # --threads decides how many cores work; OpenBLAS would start a spinning thread on each.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import signal
    import threading

    import typer

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))  # so that scratch files are cleaned away
    command = importlib.import_module(f"spotwing.cli.{COMMANDS[name][0]}").command
    if isinstance(command, typer.Typer):
        app = command
    else:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command()(command)
    typer.main.get_command(app).main(arguments, prog_name=f"spotwing {name}", help_option_names=["-h", "--help"])


def _explain(error: Exception, command: str) -> str | None:
    """Return the message for an error that the user can put right, or None for a fault in Spotwing."""
    from firmware_bridge.errors import LinkError

    if isinstance(error, InputError | LinkError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or f'spotwing {command}'}: {error.strerror or error}."
    if isinstance(error, MemoryError):
        return f"spotwing {command}: out of memory. Use fewer --threads or smaller pictures."
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        for extra, packages in EXTRAS.items():
            if package in packages:
                needed = "train" if command in ("train", "teach") and extra not in ("video", "maps") else extra
                return f"spotwing {command}: needs {package}. Install it with: pip install 'spotwing[{needed}]'"
    return None
