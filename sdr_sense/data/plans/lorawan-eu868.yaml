title: LoRaWAN EU868, with The Things Network's channels
source: LoRaMac-node and The Things Network's frequency plans
region: EU
sets: {shared: true}
channels:
  - {center: 867.1M, width: 125k}
  - {center: 867.3M, width: 125k}
  - {center: 867.5M, width: 125k}
  - {center: 867.7M, width: 125k}
  - {center: 867.9M, width: 125k}
  - {center: 868.1M, width: 125k}
  - {center: 868.3M, width: 125k}
  - {center: 868.5M, width: 125k}
  - {name: RX2, center: 869.525M, width: 125k, watch_only: true, note: Gateways answer here.}
