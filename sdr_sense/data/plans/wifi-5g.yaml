title: Wi-Fi at 5 GHz (needs a HackRF)
source: Linux's channel formula and wireless-regdb
notice: Some channels are for indoors only, and in the EU those from 149 up are limited to 25 mW.
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [5160M:5340M, 5480M:5720M, 5740M:5840M]
  eu: [5160M:5340M, 5480M:5715M, 5735M:5865M]
  gb: [5160M:5340M, 5480M:5720M, 5735M:5840M]
  jp: [5180M:5320M, 5500M:5720M]
  au: [5160M:5340M, 5480M:5590M, 5660M:5720M, 5740M:5840M]
sets: {shared: true}
channels:
  - {numbers: 36-48, every: 4, center: 5180M, width: 20M}
  - {numbers: 52-64, every: 4, center: 5260M, width: 20M, note: Needs radar detection (DFS).}
  - {numbers: 100-144, every: 4, center: 5500M, width: 20M, note: Needs radar detection (DFS).}
  - {numbers: 149-165, every: 4, center: 5745M, width: 20M}
