# The US 902-928 MHz band in a city. Try: --plan meshtastic-us --current 20
duration: 1m
bands: [slot=902M:928M:250k]
emitters:
  - {center: 906.875M, width: 250k, snr_db: 18, burst: 400ms, duty: 0.15} # the public mesh
  - {center: 904.6M, width: 1.5M, snr_db: 6, burst: 100ms, duty: 0.1} # LoRaWAN uplinks
  - {center: 912.6M, width: 4M, snr_db: 10, burst: 6ms, duty: 0.2} # utility meters
  - {center: 909M, kind: narrowband, width: 100k, snr_db: 22}
  - {center: 918M, kind: ofdm, width: 2M, symbol: 32us, snr_db: 12, burst: 30ms, duty: 0.4}
  - {center: 922.5M, width: 6M, snr_db: 8, period: 400ms, duty: 0.05} # a door reader
  - {center: 927M, width: 2M, snr_db: 14, burst: 1s, duty: {drift: {0s: 0.1, 1m: 0.6}}}
