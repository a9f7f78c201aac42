# What a user's own experiment on images starts from, by the `hardware` it runs on.
cpu:
  images: {size: 48}
  training:
    encoder: cnn
    hidden: [16, 32, 64]
    width: 64
    epochs: 20
    batch_size: 32
    shift: 3
  translator:
    stargan:
      generator: light
      steps: 1000
      batch_size: 8
      channels: 8
      residual_blocks: 1
      critic_steps: 1
      critic_layers: 3
      learning_rate: 2.0e-3
      lambda_cls: 2

gpu:
  images: {size: 128}
  training:
    encoder: resnet18
    width: 1024
    epochs: 15
    batch_size: 32
    shift: 8

# With images.backbone, the methods read embeddings, and so keep a table's defaults.
backbone:
  cpu: {size: 96}
  gpu: {size: 224}
