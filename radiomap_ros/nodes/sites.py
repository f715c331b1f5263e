"""The site of a node, which may have to wait for the simulator to trace it, and the survey's folder."""

import time
from pathlib import Path

from radiomap_ros.nodes.base import RadiomapNode
from radiomap_ros.site.site import Site
from radiomap_ros.survey.folders import claim_folder
from radiomap_ros.survey.sites import TRACED_WORLD, load_site


def site_of(node: RadiomapNode) -> Site:
    return claimed_site(node)[0] if node.settings.simulator.scene else load_site(node.settings.site)


def claimed_site(node: RadiomapNode) -> tuple[Site, Path]:
    """The site and the run folder. No other node of this name may use that folder while this one lives."""
    if not node.settings.simulator.scene:
        site = load_site(node.settings.site)
        return site, claim_folder(node.settings.run, node.get_name(), site)
    folder = claim_folder(node.settings.run, node.get_name())
    world = folder / TRACED_WORLD
    if not world.exists():
        node.get_logger().info(f"waiting for the simulator to trace {world}")
        while not world.exists():
            time.sleep(0.2)
    return load_site(node.settings.changed({"site.world": str(world)}).site), folder
