title: DJI O3 video, 40 MHz wide (needs a HackRF)
source: the channel tables of open-source race timers, not DJI's own
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5745M:5855M]}
sets: {spacing: 40M, rated_within: 35M}
channels:
  - {center: 5677M, width: 40M, note: "Channel 1 in FCC mode."}
  - {center: 5794M, width: 40M, note: "Channel 2 in FCC mode, 1 in CE mode."}
  - {center: 5902M, width: 40M, note: "Channel 3 in FCC mode."}
