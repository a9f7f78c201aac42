# The SISA study's three tasks on MIMIC-CXR. Uncertain and unmentioned findings are dropped.

edema:
  title: Edema (image rotation)
  dataset: mimic
  target: {column: edema, levels: {absent: [0], present: [1]}}
  sensitive: [gender, race, {column: age, bins: [40, 60, 80]}]
  domain: {rotations: [0, 15, 30, 45, 60], disc: false}
  group: subject_id
  methods: {erm: {}, fatdm: {}, sisa: {mask_share: 0.5}}
  demo:
    stand_in_rows: 5000
    images: {size: 32, colour: grey}
    held_out: [30]
    training: {encoder: cnn, hidden: [8, 16, 32], width: 48, epochs: 5, batch_size: 64, learning_rate: 3.0e-3}
    translator:
      kind: stargan
      stargan: {generator: turning, steps: 600, batch_size: 16, channels: 8, residual_blocks: 1, critic_steps: 1, learning_rate: 1.0e-3}
    probes: {max_rows: 1000}
  paper:
    seeds: [0, 1, 2]
    images: {size: 256, colour: grey}
    training: {encoder: resnet18, width: 1280, epochs: 10, batch_size: 128}
    translator: {kind: stargan, shared: false}
    methods:
      fatdm: {width: 1024}
      sisa: {attribute_width: 256, epochs: 15, batch_size: 32}
