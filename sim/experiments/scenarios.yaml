# Thirteen ways in which a spectrum can behave. The first three are those of `sdr-sense compare paper`.
slots: 20000
runs: 40
policies:
  - auto
  - nrbe:gamma=0.9982,max_gap=1780
  - nrbe
  - sweep
scenarios:
  - name: abrupt
    bands:
      - mean: 0.5
      - mean: 0.4
      - {mean: 0.3, steps: {3000: 0.9, 5000: 0.3, 10000: 0.9, 12000: 0.3}}
  - name: drift
    bands: [{count: 10, mean: 0.5, drift: 0.01}]
  - name: stationary
    bands: [{mean: 0.5}, {mean: 0.7}, {mean: 0.9}]
  - name: ge_slow # Gilbert-Elliott: users who stay on or off for a while
    bands: [{count: 10, mean: [0.2, 0.8], spell: [100, 1000]}]
  - name: ge_fast
    bands: [{count: 10, mean: [0.2, 0.8], spell: [2, 10]}]
  - name: diurnal
    bands: [{count: 10, mean: [0.35, 0.65], swing: [0.1, 0.3], period: 10000}]
  - name: many
    bands: [{count: 50, mean: [0.05, 0.95], jumps: 1e-4}]
  - name: fading
    bands: [{count: 8, mean: [0.3, 0.95], snr_db: [5, 25], jumps: 2e-4}]
  - name: idle
    bands: [{count: 10, mean: [0.9, 0.99], jumps: 2e-4}]
  - name: short
    slots: 2000
    runs: 400
    bands: [{count: 10, mean: [0.1, 0.9], jumps: 5e-4}]
  - name: errors
    bands: [{count: 10, mean: [0.2, 0.8], spell: [20, 200], errors: 0.1}]
  - name: crowded
    bands: [{count: 10, mean: [0.02, 0.3]}]
  - name: mixed
    bands:
      - {count: 3, mean: [0.1, 0.4], spell: [10, 100]}
      - {count: 3, mean: [0.3, 0.8]}
      - {count: 3, mean: [0.1, 0.9], jumps: 1e-3}
