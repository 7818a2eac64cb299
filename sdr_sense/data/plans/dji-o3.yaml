title: DJI O3 video, 20 MHz wide (needs a HackRF)
source: the channel tables of open-source race timers, not DJI's own
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5735M:5865M]}
sets: {spacing: 35M, rated_within: 35M}
channels:
  - {center: 5669M, width: 20M, note: "Channel 1 in FCC mode."}
  - {center: 5705M, width: 20M, note: "Channel 2 in FCC mode."}
  - {center: 5768M, width: 20M, note: "Channel 3 in FCC mode, 1 in CE mode."}
  - {center: 5804M, width: 20M, note: "Channel 4 in FCC mode, 2 in CE mode."}
  - {center: 5839M, width: 20M, note: "Channel 5 in FCC mode, 3 in CE mode."}
  - {center: 5876M, width: 20M, note: "Channel 6 in FCC mode."}
  - {center: 5912M, width: 20M, note: "Channel 7 in FCC mode."}
