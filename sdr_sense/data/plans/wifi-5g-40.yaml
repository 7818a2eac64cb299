title: Wi-Fi at 5 GHz, 40 MHz wide (needs a HackRF)
source: Linux's channel formula, hostapd's bonded channels and wireless-regdb
notice: A bonded channel is named by its first and last 20 MHz channels. Some channels are for indoors only, and in the EU those from 149 up are limited to 25 mW.
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [5170M:5330M, 5490M:5710M, 5750M:5830M]
  eu: [5170M:5330M, 5490M:5705M, 5745M:5855M]
  gb: [5170M:5330M, 5490M:5710M, 5745M:5830M]
  jp: [5190M:5310M, 5510M:5710M]
  au: [5170M:5330M, 5490M:5580M, 5670M:5710M, 5750M:5830M]
sets: {shared: true}
channels:
  - {name: 36-40, center: 5190M, width: 40M}
  - {name: 44-48, center: 5230M, width: 40M}
  - {name: 52-56, center: 5270M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 60-64, center: 5310M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 100-104, center: 5510M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 108-112, center: 5550M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 116-120, center: 5590M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 124-128, center: 5630M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 132-136, center: 5670M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 140-144, center: 5710M, width: 40M, note: Needs radar detection (DFS).}
  - {name: 149-153, center: 5755M, width: 40M}
  - {name: 157-161, center: 5795M, width: 40M}
