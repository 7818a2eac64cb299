"""`-F mqtt://HOST:PORT`: advice, summaries and events for a broker, with Home Assistant discovery."""

from sdr_sense.outputs.mqtt.output import Mqtt

__all__ = ["Mqtt"]
