"""The nodes of a real survey. Give `site.fence:=FILE` or `params:=FILE`."""

from radiomap_ros.nodes.launching import describe
from radiomap_ros.settings.graph import ONBOARD


def generate_launch_description():
    return describe(ONBOARD, {}, rviz=False)
