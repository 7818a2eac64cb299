title: FPV video, bands R, F, A, B and E (needs a HackRF)
source: Betaflight's channel tables; in the EU, what lies wholly inside 5725-5875 MHz
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5735M:5865M]}
sets: {spacing: 37M, rated_within: 35M}
channels:
  - {name: "R{n}", numbers: 1-8, center: 5658M, spacing: 37M, width: 20M}
  - {name: "F{n}", numbers: 1-8, center: 5740M, spacing: 20M, width: 20M}
  - {name: "A{n}", numbers: 8-1, center: 5725M, spacing: 20M, width: 20M}
  - {name: "B{n}", numbers: 1-8, center: 5733M, spacing: 19M, width: 20M}
  - {name: "E{n}", numbers: 4-1, center: 5645M, spacing: 20M, width: 20M}
  - {name: "E{n}", numbers: 5-8, center: 5885M, spacing: 20M, width: 20M}
