from contextlib import ExitStack

import pytest

from tests.brokers import MOSQUITTO, Broker


@pytest.fixture
def broker(tmp_path, monkeypatch):
    if not MOSQUITTO:
        pytest.skip("needs the package mosquitto")
    for name in ("MQTT_USERNAME", "MQTT_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:
        yield Broker(tmp_path, stack)
