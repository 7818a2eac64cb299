# How soon each policy leads to good advice. A retune takes 25 ms, and a look 6.8 ms.
runs: 30
policies: [contest, sweep, nrbe, wrbe]
races:
  - {name: crowded, channels: 105, burst: 50ms}
  - {name: short-bursts, channels: 105, burst: 5ms, duty: [0.01, 0.5], spread: log}
  - {name: far-apart, channels: 40, spacing: 2.5M, burst: 50ms}
  - {name: long-bursts, channels: 105, burst: 500ms}
