title: MeshCore's presets, EU
source: the preset lists of open-source MeshCore clients
notice: Nodes hear each other only on the same preset, so a busy one may be the mesh that you want to join.
region: EU
sets: {shared: true}
channels:
  - {name: Narrow, center: 869.618M, width: 62.5k}
  - {name: Czech narrow, center: 869.432M, width: 62.5k}
  - {name: Deprecated wide, center: 869.525M, width: 250k}
  - {name: 433 narrow, center: 433.65M, width: 62.5k}
  - {name: 433 long range, center: 433.65M, width: 250k}
