import numpy as np
import pytest
import shapely

from edge.ground.local_frame import LocalFrame
from edge.ground.zones.permitted import Zones
from spotwing.maps.ground import CellWindow
from spotwing.maps.prescription import prescribe
from spotwing.planning.missions import plan_prescription
from spotwing.setup.reference import reference_rig
from tests.firmware_bridge.sitl import HOME
from tests.spotwing.maps.grounds import ground_with
from tests.spotwing.planning.fields import path_of, rig_with, swept

FIELD = shapely.Polygon([(-5, -5), (95, -5), (95, 60), (45, 60), (45, 25), (-5, 25)])
POND = shapely.Point(55, 12).buffer(3)
ZONES = Zones(FIELD.buffer(-1), POND.buffer(4))


def orders_for(patches, buffer_m=0.3):
    weeds = {(int(4 * north), int(4 * east)): 1 for east, north in patches}
    ground = ground_with(CellWindow(-40, -40, 320, 440), weeds, local_frame=LocalFrame(*HOME[:2]), cell_m=0.25)
    return prescribe(ground, ZONES, 0.25, buffer_m)


@pytest.mark.parametrize("seed", range(6))
def test_the_boom_goes_over_every_patch_at_speed_and_the_vehicle_stays_in_the_field(seed):
    spots = np.random.default_rng(seed).uniform((0, 0), (90, 55), (20, 2))
    spots = spots[shapely.contains_xy(FIELD.difference(POND.buffer(3)).buffer(-3), *spots.T)]
    spots = spots[shapely.distance(shapely.points(spots), shapely.multipoints(FIELD.exterior.coords)) > 14]
    plan = plan_prescription(orders_for(spots), ZONES, reference_rig(), HOME[:2])
    (path,) = map(path_of, plan.sorties)
    assert plan.covered_share > 0.99 and shapely.distance(shapely.points(spots), swept(plan)).max() < 0.05
    assert FIELD.buffer(-1).contains(path) and path.distance(POND) > 4
    assert path.length == pytest.approx(plan.length_m, rel=1e-3) and path.length < FIELD.area / 2 / 2


def test_no_mission_needs_more_than_the_tank_holds():
    orders = orders_for([(20, 10), (75, 12), (70, 40)], buffer_m=7.0)
    rig = rig_with(products={"classes": orders.classes, "flow_l_min": 3.0, "tank_l": 2.0})  # 200 l/ha
    plan = plan_prescription(orders, ZONES, rig, HOME[:2])
    needed_l = 200 * orders.area_ha
    assert needed_l < plan.litres < 1.25 * needed_l and needed_l / 2 < len(plan.sorties) < needed_l
    assert max(sortie.litres[0] for sortie in plan.sorties) < 2.0


def test_weeds_that_the_rig_has_no_product_for_get_no_mission():
    assert not plan_prescription(
        orders_for([(20, 10)]), ZONES, rig_with(products={"classes": ("other",)}), None
    ).sorties
