# More than one look a slot: several radios, or one tuning that shows two bands.
# With n radios, regret is counted against the n best bands.
slots: 20000
runs: 30
policies: [auto, nrbe, wrbe, exp3s, sweep]
scenarios:
  - name: drift, one radio
    bands: [{count: 10, mean: 0.5, drift: 0.01}]
  - name: drift, three radios
    radios: 3
    bands: [{count: 10, mean: 0.5, drift: 0.01}]
  - name: drift, pairs
    per_tuning: 2
    bands: [{count: 10, mean: 0.5, drift: 0.01}]
  - name: fading, three radios
    radios: 3
    bands: [{count: 8, mean: [0.3, 0.95], snr_db: [5, 25], jumps: 2e-4}]
  - name: fading, pairs
    per_tuning: 2
    bands: [{count: 8, mean: [0.3, 0.95], snr_db: [5, 25], jumps: 2e-4}]
