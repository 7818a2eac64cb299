title: Zigbee and Thread at 2.4 GHz (needs a HackRF)
source: IEEE 802.15.4, as radio drivers and zigpy have it
sets: {shared: true}
channels:
  - {numbers: 11-26, center: 2405M, spacing: 5M, width: 2M, note: "Some devices join only on 15, 20 and 25."}
