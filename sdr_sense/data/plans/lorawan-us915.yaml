title: LoRaWAN US915, uplink channels, with the downlinks watched
source: LoRaMac-node and The Things Network's frequency plans
region: US
sets: {shared: true}
channels:
  - {numbers: 0-63, center: 902.3M, spacing: 200k, width: 125k}
  - {numbers: 64-71, center: 903M, spacing: 1.6M, width: 500k}
  - {name: "down{n}", numbers: 0-7, center: 923.3M, spacing: 600k, width: 500k, watch_only: true}
