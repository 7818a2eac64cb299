title: Wi-Fi at 5 GHz, 80 MHz wide (needs a HackRF)
source: Linux's channel formula, hostapd's bonded channels and wireless-regdb
notice: A bonded channel is named by its first and last 20 MHz channels. Some channels are for indoors only, and in the EU those from 149 up are limited to 25 mW.
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [5190M:5310M, 5510M:5690M, 5770M:5810M]
  eu: [5190M:5310M, 5510M:5685M, 5765M:5835M]
  gb: [5190M:5310M, 5510M:5690M, 5765M:5810M]
  jp: [5210M:5290M, 5530M:5690M]
  au: [5190M:5310M, 5510M:5560M, 5690M:5691M, 5770M:5810M]
sets: {shared: true}
channels:
  - {name: 36-48, center: 5210M, width: 80M}
  - {name: 52-64, center: 5290M, width: 80M, note: Needs radar detection (DFS).}
  - {name: 100-112, center: 5530M, width: 80M, note: Needs radar detection (DFS).}
  - {name: 116-128, center: 5610M, width: 80M, note: Needs radar detection (DFS).}
  - {name: 132-144, center: 5690M, width: 80M, note: Needs radar detection (DFS).}
  - {name: 149-161, center: 5775M, width: 80M}
