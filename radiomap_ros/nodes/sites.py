"""A node's flight area and run folder. It may have to wait for the simulator to trace the world."""

import time
from pathlib import Path

from radiomap_ros.ingest.sites import TRACED_WORLD, load_area
from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.site.flight_area import FlightArea
from radiomap_ros.survey.folders import claim_folder, resumed_area


def claimed_area(node: RadiomapNode) -> tuple[FlightArea, Path]:
    """No other node of this name may use that folder while this one lives."""
    site = node.settings.site
    if not node.settings.simulator.scene:
        area = load_area(site)
        folder = claim_folder(node.settings.run, node.get_name(), site)
        return resumed_area(folder, site) or area, folder
    folder = claim_folder(node.settings.run, node.get_name())
    world = folder / TRACED_WORLD
    if not world.exists():
        node.get_logger().info(f"waiting for the simulator to trace {world}")
        while not world.exists():
            time.sleep(0.2)
    site = site.model_copy(update={"world": str(world)})
    return resumed_area(folder, site) or load_area(site), folder
