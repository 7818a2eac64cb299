# How much do the parameters matter? The paper's first scenario, with one parameter at a time scaled from 1/4 to 4.
# For gamma it is the memory, 1 / (1 - gamma), that is scaled.
slots: 20000
runs: 500
policies:
  - nrbe:gamma=0.9982,max_gap=445
  - nrbe:gamma=0.9982,max_gap=890
  - nrbe:gamma=0.9982,max_gap=1780
  - nrbe:gamma=0.9982,max_gap=3560
  - nrbe:gamma=0.9982,max_gap=7120
  - nrbe:gamma=0.9928,max_gap=1780
  - nrbe:gamma=0.9964,max_gap=1780
  - nrbe:gamma=0.9991,max_gap=1780
  - nrbe:gamma=0.99955,max_gap=1780
  - wrbe:window=445
  - wrbe:window=890
  - wrbe:window=1780
  - wrbe:window=3560
  - wrbe:window=7120
  - d-ucb:gamma=0.9928
  - d-ucb:gamma=0.9964
  - d-ucb:gamma=0.9982
  - d-ucb:gamma=0.9991
  - d-ucb:gamma=0.99955
  - sw-ucb:window=445
  - sw-ucb:window=890
  - sw-ucb:window=1780
  - sw-ucb:window=3560
  - sw-ucb:window=7120
  # The values that the paper found best, and a shorter gap.
  - nrbe:gamma=0.98,max_gap=1700
  - nrbe:gamma=0.98,max_gap=1200
  - wrbe:window=800
scenarios:
  - name: abrupt
    bands:
      - mean: 0.5
      - mean: 0.4
      - {mean: 0.3, steps: {3000: 0.9, 5000: 0.3, 10000: 0.9, 12000: 0.3}}
