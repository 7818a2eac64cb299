title: Wi-Fi at 5 GHz, 160 MHz wide (needs a HackRF)
source: Linux's channel formula, hostapd's bonded channels and wireless-regdb
notice: A bonded channel is named by its first and last 20 MHz channels. Some channels are for indoors only, and in the EU those from 149 up are limited to 25 mW.
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [5230M:5270M, 5550M:5650M]
  eu: [5230M:5270M, 5550M:5645M]
  gb: [5230M:5270M, 5550M:5650M]
  jp: [5250M:5251M, 5570M:5650M]
  au: [5230M:5270M]
sets: {shared: true}
channels:
  - {name: 36-64, center: 5250M, width: 160M, note: Needs radar detection (DFS).}
  - {name: 100-128, center: 5570M, width: 160M, note: Needs radar detection (DFS).}
