title: 433 MHz ISM band, LPD channels
source: CHIRP's stock channel list
region: EU
channels:
  - {numbers: 1-69, center: 433.075M, width: 25k}
