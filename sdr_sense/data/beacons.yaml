# Sensors and beacons that send a short burst every few seconds, in 30 MHz that takes 17 tunings.
runs: 4
policies: [appointments, sweep]
hunts:
  - {name: beacons, emitters: 12, tunings: 17, period: [2s, 30s], burst: [20ms, 200ms], jitter: 5ms, duration: 20m}
