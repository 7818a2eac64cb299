# Worlds in which `auto` has least to gain over NRBE, or could go wrong.
slots: 20000
runs: 12
policies:
  - auto:max_gap=1780
  - nrbe:gamma=0.9982,max_gap=1780
scenarios:
  # Until it rises, every look at the third band is wasted.
  - name: late-riser
    runs: 200
    bands: [{mean: 0.6}, {mean: 0.3}, {mean: 0.2, steps: {12500: 0.7}}]
  - name: late-leaper
    runs: 60
    bands: [{mean: 0.6}, {mean: 0.3}, {mean: 0.05, steps: {12500: 0.95}}]
  - name: brief-10
    slots: 200
    runs: 400
    bands: [{count: 10, mean: [0.1, 0.9]}]
  - name: brief-50
    slots: 200
    runs: 200
    bands: [{count: 50, mean: [0.1, 0.9]}]
  - name: close-slow
    runs: 40
    bands: [{count: 2, mean: [0.4, 0.6], jumps: 1e-4}]
  - name: close-medium
    bands: [{count: 5, mean: [0.4, 0.6], jumps: 1e-3}]
  - name: close-fast
    runs: 4
    bands: [{count: 20, mean: [0.4, 0.6], jumps: 1e-2}]
  - name: wide
    bands: [{count: 5, mean: [0, 1], jumps: 1e-3}]
  - name: static-pair
    bands: [{mean: 0.1}, {mean: 0.9}]
  - name: many-200
    runs: 3
    bands: [{count: 200, mean: [0.05, 0.95], jumps: 1e-4}]
  - name: many-500
    runs: 2
    bands: [{count: 500, mean: [0.05, 0.95], jumps: 1e-4}]
  - name: constant
    bands: [{count: 5, mean: [0.2, 0.8], spread: 0}]
  - name: on-off-fading
    bands: [{count: 8, mean: [0.2, 0.8], spell: [10, 300], snr_db: [5, 25]}]
