title: Wi-Fi at 2.4 GHz (needs a HackRF)
source: Linux's channel formula and wireless-regdb
# The centres at which a whole channel lies inside one allowed range.
regions:
  us: [2410M:2462M]
  eu: [2410M:2473M]
  gb: [2410M:2473M]
  jp: [2412M:2472M]
  au: [2410M:2473M]
sets: {spacing: 25M, shared: true}
channels:
  - {numbers: 1-11, center: 2412M, spacing: 5M, width: 20M, note: "Networks on 1, 6 and 11 do not overlap."}
  - {numbers: 12-13, center: 2467M, spacing: 5M, width: 20M}
