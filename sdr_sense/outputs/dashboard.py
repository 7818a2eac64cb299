"""The name by which `-F http://` finds the dashboard."""

from sdr_sense.outputs.web.dashboard import Dashboard

__all__ = ["Dashboard"]
