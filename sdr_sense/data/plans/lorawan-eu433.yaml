title: LoRaWAN EU433; also a coarse view of the 433 MHz band
source: The Things Network's frequency plans
region: EU
sets: {shared: true}
channels:
  - {numbers: 0-7, center: 433.175M, spacing: 200k, width: 125k}
