"""Readers of recorded logs: tables, ROS 2 bags, MAVLink telemetry and journals."""
