# Eight channels across the 902-928 MHz band, too far apart for one tuning.
# Halfway through, a transmitter takes over B, and F falls quiet.
duration: 20s
bands:
  - A=902.5M:903M
  - B=905.5M:906M
  - C=908.5M:909M
  - D=912M:912.5M
  - E=916M:916.5M
  - F=919.5M:920M
  - G=923M:923.5M
  - H=926.5M:927M
emitters:
  - {center: 902.75M, kind: ofdm, width: 450k, symbol: 66.7us, snr_db: 12}
  - {center: 905.75M, width: 400k, snr_db: 15, slot: 50ms, duty: {jump: {0s: 0.01, 10s: 0.95}}}
  - {center: 908.7M, kind: narrowband, width: 25k, snr_db: 20, burst: 80ms, duty: 0.8}
  - {center: 912.25M, width: 250k, snr_db: 12, period: 330ms, duty: 0.75}
  - {center: 916.3M, kind: tone, snr_db: {fade: {low: -10, high: 5, period: 7s}}}
  - {center: 919.75M, width: 300k, snr_db: 15, burst: 50ms, duty: {jump: {0s: 0.25, 10s: 0}}}
  - {center: 923.25M, width: 125k, snr_db: 10, burst: 40ms, duty: {drift: {0s: 0.7, 20s: 0.9}}}
  - {center: 926.75M, width: 500k, snr_db: 8, burst: 20ms, duty: 0.75}
