"""Where a replay's findings come from: the log's own scores, or another model on the saved frames."""

from edge.camera.photos import read_photo
from edge.errors import InputError
from edge.flight.perception.patches import look_sightings, patches_of, sightings_of, targets_of, view_of
from edge.flight.perception.step import FlightModel
from edge.ground.roi import corridor_needs
from edge.ground.weed_map import Marks, WeedMap
from edge.log.frames import FOLDER, frame_path
from edge.log.reader import FlightLog
from edge.log.records import Look, ModelNote
from edge.rig.geometry import corridor_of
from edge.rig.schema import Rig
from edge.vision.evidence import Region
from spotwing.replay.rerun import Marker


def logged_scores(rig: Rig, note: ModelNote | None) -> Marker:
    if note is None:
        return lambda look: []
    targets = targets_of(rig, note)
    return lambda look: [targets.marks(sighting) for sighting in look_sightings(look, rig)]


def saved_frames(log: FlightLog, rig: Rig, note: ModelNote, model: FlightModel) -> Marker:
    if not any((log.folder / FOLDER).glob("*.jpg")):
        raise InputError(f"{log.folder}: has no saved frames to show another model. Set log.frames_mb and fly again.")
    targets = targets_of(rig, note)
    # Saved frames are far apart, so each is classed along all of the boom's path that it shows.
    corridor = corridor_of(rig, 0.0, 0.0)._replace(nearest_s=0.0, farthest_s=rig.aim.trust_s)

    def marker(look: Look) -> list[Marks]:
        path = frame_path(log.folder, look)
        if look.pose is None or not look.pose.above_ground_m > 0 or not path.exists():
            return []
        view, rgb = view_of(look, rig), read_photo(path)
        if rgb.shape[:2] != (rig.lens.height_px, rig.lens.width_px):
            raise InputError(
                f"{path}: is {rgb.shape[1]}x{rgb.shape[0]} pixels, which is not the size of the rig's lens."
            )
        asked = corridor_needs(view, corridor, WeedMap(rig.aim.cell_m, 0.0), 0.0).first
        if asked is None:
            return []
        gsd_mm = view.gsd_mm(asked)
        patches = patches_of(
            model.look(rgb, [Region(*map(int, asked))], gsd_mm), [asked], 1000 * rig.aim.cell_m / gsd_mm
        )
        return [targets.marks(sighting) for sighting in sightings_of(patches, view, rig.aim.cell_m)]

    return marker
