"""A test's own node on the nodes' DDS domain. Importing this skips the test where ROS is not sourced."""

import os
import threading
import time
from collections import defaultdict
from unittest import mock

import pytest

pytest.importorskip("radiomap_ros.msg", reason="the messages are not built and sourced: run `make test`")

import rclpy
from rclpy.executors import SingleThreadedExecutor

from radiomap_ros.nodes.base import endpoint
from radiomap_ros.nodes.transport import avoid_shared_memory

PATIENCE_S = 300  # only a failing test waits this long


class Observer:
    """Keeps every message on some topics, with the time at which it was sent."""

    def __init__(self, domain, namespace, keys, check=lambda: None):
        self._context, self._check = rclpy.Context(), check
        with mock.patch.dict(os.environ):  # the nodes must see to this themselves
            avoid_shared_memory()
            rclpy.init(args=[], context=self._context, domain_id=domain)
            self.node = rclpy.create_node("observer", namespace=namespace, context=self._context)
        self.heard, self.sent_s = defaultdict(list), defaultdict(list)
        for key in keys:
            self.listen(key)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._done, self._thread = False, threading.Thread(target=self._spin)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done = True
        self._thread.join()
        self.node.destroy_node()
        rclpy.shutdown(context=self._context)

    def _spin(self):
        while not self._done:
            self._executor.spin_once(0.05)

    def listen(self, key):
        def keep(message, info):
            self.sent_s[key].append(info["source_timestamp"] / 1e9)
            self.heard[key].append(message)

        kind, name, qos = endpoint(key)
        self.node.create_subscription(kind, name, keep, qos)

    def publisher(self, key):
        return self.node.create_publisher(*endpoint(key))

    def until(self, condition, meanwhile=lambda: None):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            self._check()
            assert "internal error" not in str(self.reports())
            assert time.monotonic() < deadline_s, f"timed out; the nodes say {self.reports()}"
            meanwhile()
            time.sleep(0.05)
        return result

    def last(self, key, condition=lambda _: True):
        """Wait until the newest message meets the condition."""
        return self.until(lambda: [message for message in self.heard[key][-1:] if condition(message)])[0]

    def call(self, kind, name, **fields):
        """A reply can be lost while DDS is still matching a new client, so the request is repeated."""
        client, futures = self.node.create_client(kind, name), []
        self.until(client.service_is_ready)

        def ask():
            if not futures or time.monotonic() > futures[-1][0] + 5:
                futures.append((time.monotonic(), client.call_async(kind.Request(**fields))))

        return self.until(lambda: [future.result() for _, future in futures if future.done()], ask)[0]

    def reports(self):
        """Each node's newest diagnostic values, and its message."""
        statuses = [status for array in self.heard["diagnostics"][-100:] for status in array.status]
        return {s.name.split("/")[-1]: {"": s.message} | {pair.key: pair.value for pair in s.values} for s in statuses}
