title: DJI FPV System video, 25 Mb/s (needs a HackRF)
source: the channel tables of open-source race timers, not DJI's own
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5735M:5865M]}
sets: {spacing: 34M, rated_within: 35M}
channels:
  - {center: 5660M, width: 20M, note: "Channel 1 in FCC mode."}
  - {center: 5695M, width: 20M, note: "Channel 2 in FCC mode."}
  - {center: 5735M, width: 20M, note: "Channel 3 in FCC mode, 1 in CE mode."}
  - {center: 5770M, width: 20M, note: "Channel 4 in FCC mode, 2 in CE mode."}
  - {center: 5805M, width: 20M, note: "Channel 5 in FCC mode, 3 in CE mode."}
  - {center: 5878M, width: 20M, note: "Channel 6 in FCC mode."}
  - {center: 5914M, width: 20M, note: "Channel 7 in FCC mode."}
  - {center: 5839M, width: 20M, note: "Channel 8, the public one.", watch_only: true}
