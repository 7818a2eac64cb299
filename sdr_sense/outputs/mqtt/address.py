"""Where the broker is, and the topics that one sensor has there."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlsplit

from sdr_sense.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_PREFIX = re.compile(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,7}")
_LONGEST_NAME = 100
_LONGEST_LEVEL = 60_000  # a whole topic may have 65,535 bytes
# No message repeats the URL, in case a password is hidden in it.
_USAGE = "write it as mqtt://HOST[:PORT][/PREFIX][?discovery=PREFIX], or with mqtts:// for TLS"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool
    name: str  # of the sensor
    prefix: str
    discovery_prefix: str  # empty for no discovery

    def __str__(self) -> str:
        return f"the MQTT broker at {f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def topic(self, leaf: str) -> str:
        # Percent-encoding keeps / + and # out of the level, and distinct names distinct.
        return f"{self.prefix}/{quote(self.name, safe='')}/{leaf}"

    def own_topic(self, band: str) -> str:
        return self.topic(f"own/{quote(band, safe='')[:_LONGEST_LEVEL]}")

    @property
    def device_id(self) -> str:
        return as_id(f"{self.prefix}/{self.name}")


def as_id(text: str) -> str:
    """In the letters that Home Assistant allows. Any other byte, the underscore too, becomes _ and its hex."""
    return re.sub(rb"[^A-Za-z0-9-]", lambda byte: b"_%02x" % ord(byte[0]), text.encode()).decode()


def is_name(text: str) -> bool:
    return bool(text.strip()) and text.isprintable() and len(text) <= _LONGEST_NAME


def parse_address(url: str, name: str | None = None) -> Address:
    """`name` is the sensor's. One who only listens has none."""
    if "@" in url:
        raise InputError(
            "the MQTT address holds a user name or password, which other users of this machine can see; "
            "take them out, and set MQTT_USERNAME and MQTT_PASSWORD in the environment"
        )
    try:
        parts = urlsplit(url)
        port = _PORTS[parts.scheme] if parts.port is None else parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except (KeyError, ValueError):
        host = ""
    if not host or not port or re.search(r"[^\w.:%-]", host):
        raise InputError(f"the MQTT address has no valid host and port; {_USAGE}")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    prefix, discovery_prefix = parts.path.strip("/") or "sdr-sense", options.pop("discovery", "homeassistant")
    if options or "#" in url:
        raise InputError(f"the MQTT address has an unknown part; {_USAGE}. MQTT_USERNAME and MQTT_PASSWORD log in")
    if not all(_PREFIX.fullmatch(text) for text in (prefix, discovery_prefix or prefix)):
        raise InputError("an MQTT prefix takes only letters, digits and . - _ with a / between levels")
    if name is not None and not is_name(name):
        raise InputError(f"the sensor's name must be plain text of 1 to {_LONGEST_NAME} characters; set --name")
    return Address(host, port, parts.scheme == "mqtts", name or "", prefix, discovery_prefix)
