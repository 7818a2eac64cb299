title: Wi-Fi at 2.4 GHz (needs a HackRF)
source: Linux's channel formula and wireless-regdb
channels:
  - {numbers: 1-11, center: 2412M, spacing: 5M, width: 20M, note: "Networks on 1, 6 and 11 do not overlap."}
  - {numbers: 12-13, center: 2467M, spacing: 5M, width: 20M, note: Not for use in the US.}
