title: HDZero video (needs a HackRF)
source: HDZero's transmitter firmware; in the EU, what lies wholly inside 5725-5875 MHz
notice: Video may need a licence, and the rules differ by country.
regions: {us: [5658M:5917M], eu: [5738.5M:5861.5M]}
sets: {spacing: 37M, rated_within: 35M}
channels:
  - {name: "R{n}", numbers: 1-8, center: 5658M, spacing: 37M, width: 27M}
  - {name: "F{n}", numbers: 2-4, every: 2, center: 5760M, spacing: 40M, width: 27M}
