# Your own policy takes part as FILE.py:CLASS[:KEY=VALUE,...]. The file is found from this one's folder.
slots: 5000
runs: 100
policies:
  - thompson.py:Thompson:gamma=0.995
  - nrbe
scenarios:
  - name: jumps
    bands: [{count: 5, mean: [0.1, 0.9], jumps: 5e-4}]
