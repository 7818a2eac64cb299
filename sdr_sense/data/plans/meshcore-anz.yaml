title: MeshCore's presets, ANZ
source: the preset lists of open-source MeshCore clients
notice: Nodes hear each other only on the same preset, so a busy one may be the mesh that you want to join.
region: ANZ
sets: {shared: true}
channels:
  - {name: Australia, center: 915.8M, width: 250k}
  - {name: Australia narrow, center: 916.575M, width: 62.5k}
  - {name: Australia mid, center: 915.075M, width: 125k}
  - {name: SA WA and QLD, center: 923.125M, width: 62.5k}
  - {name: New Zealand narrow, center: 917.375M, width: 62.5k}
  - {name: Gisborne, center: 917.375M, width: 250k}
