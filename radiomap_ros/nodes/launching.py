"""What the two launch files share."""

from collections.abc import Mapping, Sequence
from typing import Any

from ament_index_python.packages import get_package_share_path
from launch.action import Action
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, SetEnvironmentVariable, Shutdown
from launch.event_handlers import OnProcessExit
from launch.launch_context import LaunchContext
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from radiomap_ros.settings.graph import DRIVERS, REFUSED, SITE_FRAME
from radiomap_ros.settings.settings import Settings, typed


def describe(nodes: Sequence[str], defaults: Mapping[str, Any], rviz: bool) -> LaunchDescription:
    """Settings come from `defaults`, then the `params` file, then arguments such as `planner.horizon:=6`."""
    switch = ["true", "false"]
    simulated = str(defaults.get("use_sim_time", False)).lower()
    return LaunchDescription(
        [
            DeclareLaunchArgument("params", default_value="", description="a parameter file like config/onboard.yaml"),
            DeclareLaunchArgument("namespace", default_value="", description="of the nodes and of MAVROS"),
            DeclareLaunchArgument("driver", default_value="none", choices=["none", *DRIVERS], description="the radio"),
            DeclareLaunchArgument("rviz", default_value=str(rviz).lower(), choices=switch, description="show the maps"),
            DeclareLaunchArgument("use_sim_time", default_value=simulated, choices=switch, description="follow /clock"),
            DeclareLaunchArgument(
                "discovery",
                default_value="localhost",
                choices=["localhost", "subnet"],
                description="`subnet` lets anyone on the network see the topics, and steer the vehicle",
            ),
            OpaqueFunction(function=_actions, args=[nodes, defaults]),
        ]
    )


def _actions(context: LaunchContext, nodes: Sequence[str], defaults: Mapping[str, Any]) -> list[Action]:
    given = context.launch_configurations
    changes = {key: typed(key, text) for key, text in given.items() if "." in key}
    checked = Settings().changed(changes).dotted()
    clock = {"use_sim_time": given["use_sim_time"] == "true"}
    changes = {key: checked[key] for key in changes if checked[key] != []}  # ROS has no empty lists
    parameters = [dict(defaults), *filter(None, [given["params"]]), changes | clock]
    common = {"namespace": given["namespace"], "output": "screen"}
    actions = [SetEnvironmentVariable("ROS_AUTOMATIC_DISCOVERY_RANGE", given["discovery"].upper())]
    for name in [*nodes, *{given["driver"]} - {"none"}]:
        node = Node(package="radiomap_ros", executable=name, parameters=parameters, respawn=True, **common)
        actions += [RegisterEventHandler(OnProcessExit(target_action=node, on_exit=_Refusal().on_exit)), node]
    if given["rviz"] == "true":
        view = ["-d", str(get_package_share_path("radiomap_ros") / "config" / "radiomap.rviz")]
        frames = ["--frame-id", SITE_FRAME, "--child-frame-id", f"{SITE_FRAME}_origin"]  # so that TF knows the frame
        actions.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=[clock], **common))
        actions.append(Node(package="tf2_ros", executable="static_transform_publisher", arguments=frames, **common))
    return actions


class _Refusal:
    """A node that refuses its first start stops the launch. One that is restarted in flight never does."""

    def __init__(self) -> None:
        self._first = True

    def on_exit(self, event: Any, _: LaunchContext) -> Action | None:
        first = self._first
        self._first = False
        refused = first and event.returncode == REFUSED
        return Shutdown(reason=f"{event.process_name} refused its settings") if refused else None
