# The settings that most surveys change; docs/settings.md lists them all. Copy this file, then:
#   ros2 launch radiomap_ros onboard.launch.py params:=my_site.yaml driver:=wifi
/**:
  ros__parameters:
    site:
      fence: ~/radiomap/site.plan
      altitude_m: 40
      margin_m: 5
    planner:
      distance_m: 12000
    vehicle:
      link: mavros  # or, without MAVROS, /dev/ttyAMA0:921600 or udp:14540
      start_on_switch: true  # switching to guided or offboard in the air starts the survey
      speed_mps: 8
      range_m: 10000
      battery_reserve: 0.25
    radio:
      latency_s: 0
      interface: wlan0
