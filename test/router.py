"""`python router.py PORT SYSTEM`: passes frames between a UDP port and a pair of topics, as MAVROS's router does."""

import socket
import struct
import sys
import threading

import rclpy
from mavros_msgs.msg import Mavlink
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from rclpy.qos import qos_profile_sensor_data

from radiomap_ros.nodes.transport import avoid_shared_memory


def to_autopilot(message):
    header = struct.pack("<7B", message.magic, message.len, 0, 0, message.seq, message.sysid, message.compid)
    payload = b"".join(struct.pack("<Q", word) for word in message.payload64)[: message.len]
    if peers:
        link.sendto(
            header + struct.pack("<I", message.msgid)[:3] + payload + struct.pack("<H", message.checksum), peers[0]
        )


def from_autopilot():
    parser = mavlink.MAVLink(None)
    while True:
        data, peer = link.recvfrom(65_536)
        peers[:] = [peer]
        for message in parser.parse_buffer(data) or ():
            header, payload = message.get_header(), bytes(message.get_msgbuf()[10:-2])
            words = [int.from_bytes(payload[k : k + 8], "little") for k in range(0, len(payload), 8)]
            fields = {
                "seq": header.seq,
                "sysid": header.srcSystem,
                "compid": header.srcComponent,
                "msgid": header.msgId,
            }
            source.publish(Mavlink(magic=0xFD, len=len(payload), payload64=words, checksum=message.get_crc(), **fields))


link, peers, prefix = socket.socket(type=socket.SOCK_DGRAM), [], f"/uas{sys.argv[2]}"
link.bind(("127.0.0.1", int(sys.argv[1])))
avoid_shared_memory()
rclpy.init(args=[])
qos_profile_sensor_data.depth = 1000
router, mavros = rclpy.create_node("mavros_router"), rclpy.create_node("mavros")
source = router.create_publisher(Mavlink, f"{prefix}/mavlink_source", qos_profile_sensor_data)
router.create_subscription(Mavlink, f"{prefix}/mavlink_sink", to_autopilot, qos_profile_sensor_data)
mavros.create_subscription(Mavlink, f"{prefix}/mavlink_source", lambda _: None, qos_profile_sensor_data)
threading.Thread(target=from_autopilot, daemon=True).start()
rclpy.spin(router)
