title: LoRaWAN US915, by the sub-bands that gateways are set to
source: LoRaMac-node and The Things Network's frequency plans
channels:
  - {numbers: 1-8, center: 903M, spacing: 1.6M, width: 1.525M}
