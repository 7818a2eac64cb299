title: MeshCore's presets, US
source: the preset lists of open-source MeshCore clients
notice: Nodes hear each other only on the same preset, so a busy one may be the mesh that you want to join.
region: US
sets: {shared: true}
channels:
  - {name: USA and Canada, center: 910.525M, width: 62.5k}
  - {name: Southern California, center: 927.875M, width: 62.5k}
