title: LoRaWAN US915, by the sub-bands that gateways are set to
source: LoRaMac-node and The Things Network's frequency plans
region: US
sets: {shared: true}
channels:
  - {numbers: 1-8, center: 903M, spacing: 1.6M, width: 1.525M}
