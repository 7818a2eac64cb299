title: FPV video, Raceband (needs a HackRF)
source: Betaflight's channel tables; in the EU, what lies wholly inside 5725-5875 MHz
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5735M:5865M]}
sets: {spacing: 37M, rated_within: 35M}
channels:
  - {name: "R{n}", numbers: 1-8, center: 5658M, spacing: 37M, width: 20M}
