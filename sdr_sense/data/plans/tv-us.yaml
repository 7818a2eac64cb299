title: UHF television in the US, 470-614 MHz
source: 47 CFR 73.603
notice: A quiet channel may still be protected. Check the rules where you are. To fit microphones inside these channels, use assign with --profile or --gear.
region: US
channels:
  - {numbers: 14-36, center: 473M, width: 6M}
  - {name: 37, center: 611M, width: 6M, watch_only: true, note: Reserved for radio astronomy.}
