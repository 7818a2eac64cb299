# A LoRaWAN gateway that is jammed for half a minute. Try: --plan lorawan-eu868 --current 868.1
duration: 70s
bands: [868M:868.6M:200k]
emitters:
  - {center: 868.1M, width: 125k, snr_db: 10, burst: 60ms, duty: 0.03} # its own sensors
  - {center: 868.2M, width: 350k, snr_db: {jump: {0s: -100, 25s: 15, 55s: -100}}}
