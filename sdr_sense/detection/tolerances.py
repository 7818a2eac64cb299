"""The parameters of the noise model: how far real receivers and real noise may depart from the ideal.

docs/detection.md gives the evidence for each. A name carries its unit; the margins are linear power ratios.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerances:
    # The level, over frequency
    slope_db_per_hz: float = 1.25e-6  # the steepest slope of noise
    ripple_lag_hz: float = 400e3  # ripple is measured between points this far apart
    max_ripple_db: float = 4.0  # from peak to peak
    ripple_reach_hz: float = 50e6  # the noise's own ripple shows this far on each side
    ripple_spread: float = 3.0  # it is nowhere more than this many times its median there
    passband_ripple_db: float = 1.0  # the same, within a narrow capture
    min_edge_db: float = 0.5  # the smallest step that can be a signal's edge
    hop_step_db: float = 1.5  # the largest step of the noise from one tuning to the next
    max_switch_db: float = 10.5  # the largest step where a tuner switches between signal paths
    widest_signal_hz: float = 200e6
    min_excess_db: float = 0.3  # the SNR wall: no threshold is nearer to the noise, however long the average

    # The gain, over time
    wander_db: float = 1.8  # how far a look's floor may be from the baseline and still be noise
    busy_margin_db: float = 1.5  # a floor this far beyond the wander is busy, and one in between is unknown
    max_dip_db: float = 6.5  # the deepest dip of the gain; a floor that falls further was a signal
    max_rise_db: float = 5.0  # the largest rise, in all, that is put down to the receiver
    rise_hold_s: float = 45.0  # how long such a rise must last
    wideband_hz: float = 25e6  # the span over which it must show

    # Faults
    dead_db: float = 12.0  # a tuner that has lost its lock is this far under the other tunings
    max_clipped: float = 1e-4  # the share of a look's values that may clip before it counts as overloaded
    image_rejection_db: float = 25.0  # the least that a receiver is assumed to have
    spur_margin: float = 3.0  # a signal must be this many times stronger than DC or a spur in the same bin
    burst_margin: float = 2.0  # multiplies the thresholds for bursts and single bins, since real noise is impulsive
    max_dc_db: float = 25.0  # the strongest DC offset, over the noise of a whole capture
    blind_db: float = 15.0  # bins further down a filter's skirt are not used
    stop_band_db: float = 45.0  # a symmetric fall this deep is a filter's stop band
    narrow_channel_hz: float = 1e6  # in a narrower band, a clock spur cannot be told from the channel's user


TOLERANCES = Tolerances()
