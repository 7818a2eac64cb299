"""A real Mosquitto on loopback."""

import os
import shutil
import socket
import subprocess

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.waiting import wait_for

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Listener:
    def __init__(self, port, topic):
        self._heard = []
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda _, __, message: self._heard.append(message)
        self.client.on_subscribe = lambda *_: setattr(self, "ready", True)
        self.client.connect("127.0.0.1", port)
        self.client.subscribe(topic)
        self.client.loop_start()
        wait_for(lambda: hasattr(self, "ready"))

    def on(self, leaf):
        topic = leaf if "/" in leaf else f"sdr-sense/attic/{leaf}"
        return [message.payload.decode() for message in self._heard if message.topic == topic]


class Broker:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, *settings):
        lines = [f"listener {self.port} 127.0.0.1", "user root", *(settings or ["allow_anonymous true"])]
        (self._folder / "broker.conf").write_text("\n".join(lines) + "\n")
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._folder / "broker.conf"], stderr=subprocess.DEVNULL)
        self._stack.callback(self.stop)
        wait_for(self._answers)

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def listen(self, topic="#"):
        listener = Listener(self.port, topic)
        self._stack.callback(listener.client.disconnect)
        return listener
