# VHF in a small town. Try: sdr-sense scan sim:FILE
duration: 2m
bands: [vhf=144M:174M]
emitters:
  - {center: 144.39M, kind: narrowband, width: 12k, snr_db: 22, period: 10s, duty: 0.07} # a position beacon
  - {center: 146.94M, kind: narrowband, width: 12k, snr_db: 30, burst: 6s, duty: 0.3} # a repeater
  - {center: 154.43M, kind: narrowband, width: 10k, snr_db: 18, burst: 3s, duty: 0.1} # a dispatcher
  - {center: 162.55M, kind: narrowband, width: 12k, snr_db: 25} # a weather station
