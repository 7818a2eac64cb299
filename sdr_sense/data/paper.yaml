# The simulations of Oksanen and Koivunen, "Learning spectrum opportunities in non-stationary radio environments".
slots: 20000
runs: 1000
policies:
  - nrbe:gamma=0.9982,max_gap=1780
  - wrbe:window=1780
  - d-ucb:gamma=0.9982,xi=0.15
  - sw-ucb:window=1780,xi=0.6
  - exp3s:gamma=0.0658,alpha=5e-5
  - ucb
scenarios:
  - name: abrupt
    bands:
      - mean: 0.5
      - mean: 0.4
      - {mean: 0.3, steps: {3000: 0.9, 5000: 0.3, 10000: 0.9, 12000: 0.3}}
  - name: drift
    bands:
      - {count: 10, mean: 0.5, drift: 0.01}
  - name: stationary
    bands: [{mean: 0.5}, {mean: 0.7}, {mean: 0.9}]
