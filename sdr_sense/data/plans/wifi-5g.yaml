title: Wi-Fi at 5 GHz (needs a HackRF)
source: Linux's channel formula and wireless-regdb
notice: Which channels are allowed differs by country.
channels:
  - {numbers: 36-48, every: 4, center: 5180M, width: 20M}
  - {numbers: 52-64, every: 4, center: 5260M, width: 20M, note: Needs radar detection (DFS).}
  - {numbers: 100-144, every: 4, center: 5500M, width: 20M, note: Needs radar detection (DFS).}
  - {numbers: 149-165, every: 4, center: 5745M, width: 20M}
