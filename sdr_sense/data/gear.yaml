# Generic profiles. They are plausible for each kind of gear, and are not any maker's figures.
analogue: {step: 25k, width: 200k, spacing: 350k, imd2: 100k, imd3: 50k, guard: 400k}
# Digital transmitters are made to be linear, so they are spaced evenly and products are not counted.
digital: {step: 25k, width: 200k, spacing: 400k, imd2: 0, imd3: 0, guard: 400k}
# Stereo needs a cleaner channel, and the transmitters share a rack, where they mix more.
in-ear: {step: 25k, width: 200k, spacing: 500k, imd2: 200k, imd3: 100k, guard: 500k}
