# From the firmware's region and modem tables, version 2.8.
regions:
  us: 902M:928M
  eu868: 869.4M:869.65M
  eu866: 865.6M:867.6M
  eun868: 869.4M:869.65M
  eu433: 433M:434M
  anz: 915M:928M
  anz433: 433.05M:434.79M
  br902: 902M:907.5M
  cn: 470M:510M
  in: 865M:867M
  jp: 920.5M:923.5M
  kr: 920M:923M
  kz433: 433.075M:434.775M
  kz863: 863M:868M
  lora24: 2400M:2483.5M
  my433: 433M:435M
  my919: 919M:924M
  np865: 865M:868M
  nz865: 864M:868M
  ph433: 433M:434.7M
  ph868: 868M:869.4M
  ph915: 915M:918M
  ru: 868.7M:869.2M
  sg923: 917M:925M
  th: 920M:925M
  tw: 920M:925M
  ua433: 433M:434.7M
  ua868: 868M:868.6M
# Each preset's width, and the name of its public channel.
presets:
  longfast: [250k, LongFast]
  longslow: [125k, LongSlow]
  longmoderate: [125k, LongMod]
  longturbo: [500k, LongTurbo]
  mediumfast: [250k, MediumFast]
  mediumslow: [250k, MediumSlow]
  mediumturbo: [500k, MediumTurbo]
  shortfast: [250k, ShortFast]
  shortslow: [250k, ShortSlow]
  shortturbo: [500k, ShortTurbo]
  litefast: [125k, LiteFast]
  liteslow: [125k, LiteSlow]
  narrowfast: [62.5k, NarrowFast]
  narrowslow: [62.5k, NarrowSlow]
# Where a region differs: presets of its own, the first being the default; a gap between slots; padding on each side of
# a slot; a fixed public slot; and the factor by which 2.4 GHz radios widen every preset.
rules:
  eu866: {presets: [litefast, liteslow], gap: 400k, padding: 37.5k}
  eun868: {presets: [narrowslow, narrowfast], padding: 10.4k, public: 1}
  lora24: {widening: 3.25}
