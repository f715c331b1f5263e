"""A declared family of routes: actions, and which of them may follow which."""

from typing import NamedTuple

from radiomap_ros.arrays import Bools, Floats, Ints


class Actions(NamedTuple):
    """An action leads from one node to another and reads some cells on the way. A waypoint is a one-cell action.

    A route starts at node 0 and chains `horizon` actions. Its value is J, and its length must fit the distance budget.
    Actions are sorted by the node that they leave. All integer arrays are int64 and all real ones float64.
    """

    leaving: Ints  # [nodes + 1]: node n is left by the actions leaving[n] to leaving[n + 1]
    end: Ints  # [actions]: the node reached
    length_m: Floats  # [actions]
    first_read: Ints  # [actions + 1]: action a makes the reads first_read[a] to first_read[a + 1]
    cell: Ints  # [reads]: flat indices, distinct within an action
    readings: Floats  # [reads]: how many are expected in that cell
    once: Bools  # [actions]: whether the action is barred from a route that has already read one of its cells
