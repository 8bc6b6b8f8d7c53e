# What the papers' experiments share. The files that list this under `defaults` need a GPU.
device: cuda
seeds: [0, 1, 2, 3, 4]
overrides:
  presets: paper
