# Steady against bursty: test problems for the policies in Zeng's survey of variance in UCB.
# The steady band pays 0.4 to 0.6. The bursty one pays more on average, 0.6, but all or nothing.
slots: 10000
runs: 1000
policies:
  - mv-lcb
  - phi-lcb
  - mv-ucb
  - gra-ucb
  - gra-ucb:bound=upper
  - ara-ucb
  - ara-ucb:bound=upper
scenarios:
  - name: neutral # two steady bands, where knowing the variance only speeds up learning
    policies: [ucb-delta, ucb1, ucb1-tuned, ucb-v]
    bands: [{mean: 0.6, spread: 0.05}, {mean: 0.5, spread: 0.05}]
  - name: steady # at rho = 1 the steady band is the better
    measure: mean-variance
    rho: 1
    bands: [{mean: 0.5, spread: 0.1}, {mean: 0.6}]
  - name: tolerant # above rho = 2.37 the bursty one is
    measure: mean-variance
    rho: 5
    policies:
      - mv-lcb:rho=5
      - phi-lcb:rho=5
      - mv-ucb:rho=5
      - gra-ucb:rho=5
      - gra-ucb:rho=5,bound=upper
      - ara-ucb:rho=5
      - ara-ucb:rho=5,bound=upper
    bands: [{mean: 0.5, spread: 0.1}, {mean: 0.6}]
  - name: lock-out # two unlucky looks can shut the upper form of gra-ucb out of the best band
    measure: mean-variance
    rho: 1
    bands: [{mean: 0.8}, {mean: 0.6}]
  - name: tail # only the worst quarter of the slots counts
    measure: cvar
    alpha: 0.25
    runs: 200
    policies: [cvar-ucb, ra-lcb:risk=cvar, ra-lcb:risk=deviation, nrbe:rho=1, ucb1]
    bands: [{mean: 0.5, spread: 0.1}, {mean: 0.6}]
