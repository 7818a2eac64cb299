"""What the noise model allows real receivers and real air, in one table. docs/detection.md gives the evidence."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerances:
    # The level, over frequency
    slope_db_per_hz: float = 1.25e-6  # real floors: 0.6 to 0.9 dB/MHz at the 99th percentile
    ripple_lag_hz: float = 400e3  # ripple is measured over this lag; its real period is 1.5 to 2 MHz
    max_ripple_db: float = 4.0  # peak to peak; 3.1 dB within a capture at the 90th percentile
    passband_ripple_db: float = 1.0  # what is left of that in a narrow capture; 0.7 dB on an RTL-SDR
    min_edge_db: float = 0.5  # a passband tilts by 0.1 dB, and steps nowhere by this much
    hop_step_db: float = 1.5  # from one tuning to the next; floors wander by 0.6 to 1.2 dB between visits
    max_switch_db: float = 10.5  # at a tuner's switch between signal paths; no larger one is known
    widest_signal_hz: float = 200e6  # the widest Wi-Fi channel that a HackRF reaches is 160 MHz
    min_excess_db: float = 0.3  # the SNR wall, however long the average: no floor is known better

    # The gain, over time
    wander_db: float = 1.8  # peak to peak over 13 sweeps: 0.6 to 1.0 dB in the median, 1.2 to 2.3 at the worst tenth
    busy_margin_db: float = 1.5  # a floor this far beyond that is busy, and one in between unknown
    max_dip_db: float = 6.5  # under a passing transmitter; a floor that falls further was a signal
    max_rise_db: float = 5.0  # that the receiver itself makes, in all
    rise_hold_s: float = 45.0  # a rise must last this long to be taken for the receiver's own,
    wideband_hz: float = 25e6  # and show over this width, which is more than one TV or LTE channel

    # Faults
    dead_db: float = 12.0  # a tuner that has lost its lock is this far under the others
    most_clipped: float = 1e-4  # of a look's values; beyond it the distortion sets off the tests
    image_rejection_db: float = 25.0  # the least image rejection; 30 to 40 dB on a HackRF
    spur_margin: float = 3.0  # DC and spurs are less steady than noise, so a signal must be this many times stronger
    burst_margin: float = 2.0  # real noise is impulsive, and would set off a textbook threshold in most looks
    max_dc_db: float = 25.0  # over the noise of a whole capture; 20 dB on a HackRF at low gain
    blind_db: float = 15.0  # further down a filter's skirt, leakage and aliases outweigh the air
    stop_band_db: float = 45.0  # filtered recordings are 60 dB down; stations are seldom this strong and this wide
    narrow_channel_hz: float = 1e6  # in a narrower band, a clock line cannot be told from the channel's user


TOLERANCES = Tolerances()
