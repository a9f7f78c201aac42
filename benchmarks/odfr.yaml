# The runs behind docs/odfr.md. Point the roots at your copies.
scale: paper
data:
  adult: {root: data/adult}
  german: {root: data/german}
  yaleb: {root: data/yaleb}
  cifar10: {root: data/cifar10}
  cifar100: {root: data/cifar100}
experiments:
  # Our copy of Yale B is shrunk to this size.
  yaleb_report: {images: {size: [48, 42]}, methods: {raw: null}}
  # Reduced runs, to suit a CPU.
  cifar10:
    <<: &reduced
      seeds: [0]
      methods: {odfr: {variants: null}}
      embedded_train_rows: 5000
      images: {size: 64}
    sample: 12000
    training: {epochs: 1, batch_size: 32, learning_rate: 3.0e-4, weight_decay: 0}
  cifar100:
    <<: *reduced
    training: {epochs: 5, batch_size: 32}
