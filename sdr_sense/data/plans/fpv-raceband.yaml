title: FPV video, Raceband (needs a HackRF)
source: Betaflight's channel table
notice: Which channels are allowed differs by country, and a group of pilots must also avoid intermodulation.
channels:
  - {name: "R{n}", numbers: 1-8, center: 5658M, spacing: 37M, width: 20M}
