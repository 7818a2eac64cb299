"""Several sites as one: a band is only as good as it is at its worst site.

Each site's summary is read back into an estimate, `joining.py` takes the worst case of those, and the result goes to
the same `advise` that one sensor uses.
"""

from sdr_sense.sensing.sites.joining import join_sites
from sdr_sense.sensing.sites.results import Site, SiteResults
from sdr_sense.sensing.sites.status import SitesStatus, SiteStatus

__all__ = ["Site", "SiteResults", "SiteStatus", "SitesStatus", "join_sites"]
