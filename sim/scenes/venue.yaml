# UHF at a concert hall: television on channels 15, 16 and 19, and two radio microphones on 17.
duration: 1m
bands:
  - 14=470M:476M
  - 15=476M:482M
  - 16=482M:488M
  - 17=488M:494M
  - 18=494M:500M
  - 19=500M:506M
emitters:
  - {center: 479M, kind: ofdm, width: 5.7M, snr_db: 15}
  - {center: 485M, width: 5.4M, snr_db: 8}
  - {center: 503M, kind: ofdm, width: 5.7M, snr_db: 3}
  - {center: 489.35M, kind: narrowband, width: 100k, snr_db: 25}
  - {center: 492.125M, kind: narrowband, width: 100k, snr_db: {fade: {low: 5, high: 25, period: 9s}}}
