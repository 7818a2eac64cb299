"""Several sites as one: a band is as good as it is at its worst site."""

from sdr_sense.sensing.sites.figures import Figures, Site
from sdr_sense.sensing.sites.joining import join_sites
from sdr_sense.sensing.sites.status import SitesStatus, SiteStatus

__all__ = ["Figures", "Site", "SiteStatus", "SitesStatus", "join_sites"]
