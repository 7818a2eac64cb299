title: FRS and GMRS (US), with the repeater inputs watched
source: CHIRP's stock channel list; 47 CFR 95.1773
notice: These channels interleave 12.5 kHz apart, so each is measured that wide. Set -p, and expect some spill.
region: US
channels:
  - {numbers: 1-7, center: 462.5625M, spacing: 25k, width: 12.5k}
  - {numbers: 8-14, center: 467.5625M, spacing: 25k, width: 12.5k}
  - {numbers: 15-22, center: 462.55M, spacing: 25k, width: 12.5k}
  - {name: "{n}R", numbers: 15-22, center: 467.55M, spacing: 25k, width: 12.5k, watch_only: true}
