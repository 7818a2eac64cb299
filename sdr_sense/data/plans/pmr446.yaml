title: PMR446
source: CHIRP's stock channel list
notice: A tuning error of 30 ppm is a whole channel here, so give your dongle's error in ppm with -p.
region: EU
channels:
  - {numbers: 1-16, center: 446.00625M, width: 12.5k}
