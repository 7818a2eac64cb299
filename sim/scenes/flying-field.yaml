# 5.8 GHz at a flying field. Try: sdr-sense assign sim:FILE --plan fpv-us -n 4
duration: 2m
bands: [R=5639.5M:5935.5M:37M]
emitters:
  - {center: 5732M, kind: narrowband, width: 1.5M, snr_db: 22} # the carrier of a pilot on R3
  - {center: 5732M, width: 12M, snr_db: 12} # and its video sidebands
  - {center: 5785M, kind: ofdm, width: 16.6M, symbol: 3.2us, snr_db: 12, burst: 20ms, duty: 0.3} # Wi-Fi channel 157
