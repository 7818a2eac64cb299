title: Wi-Fi at 2.4 GHz, 40 MHz wide (needs a HackRF)
source: Linux's channel formula and wireless-regdb
notice: A bonded channel is named by its first and last 20 MHz channels.
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [2420M:2452M]
  eu: [2420M:2463M]
  gb: [2420M:2463M]
  jp: [2422M:2462M]
  au: [2420M:2463M]
sets: {shared: true}
channels:
  - {name: 1-5, center: 2422M, width: 40M}
  - {name: 2-6, center: 2427M, width: 40M}
  - {name: 3-7, center: 2432M, width: 40M}
  - {name: 4-8, center: 2437M, width: 40M}
  - {name: 5-9, center: 2442M, width: 40M}
  - {name: 6-10, center: 2447M, width: 40M}
  - {name: 7-11, center: 2452M, width: 40M}
  - {name: 8-12, center: 2457M, width: 40M}
  - {name: 9-13, center: 2462M, width: 40M}
