# The ODFR study. Settings are those of the reproduction report, but for what docs/odfr.md lists.
# It keeps its own protocol: fixed splits, no validation rows, and the last epoch.

adult:
  title: Adult
  dataset: adult
  target: {column: income, levels: {"<=50K": ["<=50K"], ">50K": [">50K"]}}
  sensitive: [sex]
  split: split
  splits: {validation: 0}
  features:
    [age, workclass, fnlwgt, education, education-num, marital-status, occupation, relationship,
     race, sex, capital-gain, capital-loss, hours-per-week, native-country]
  training: {keep: last, batch_size: 64}
  methods:
    raw: {epochs: 5}
    vae: &vae {hidden: [100, 100], width: 2, epochs: 30}
    odfr:
      <<: &tabular {hidden: [64], width: 2, weight_decay: 5.0e-4}
      epochs: 2
      lambda_od: 0.037
      lambda_e: 0.55
      gamma_od: 0.8
      gamma_e: 1.66
      variants:
        <<: &ablations
          neither: {lambda_e: 0, lambda_od: 0}
          entropy: {lambda_od: 0}
          kl_orthogonal: {lambda_e: 0}
          entropy_kl_shared: {priors: shared}
        # Not in the paper: a discriminator that learns from the target code.
        adversarial:
          {adversarial: true, lambda_e: 1, gamma_e: 1, gamma_od: 1, epochs: 20, batch_size: 512,
           learning_rate: 3.0e-3}
  probes: {kinds: &all_probes [paper, linear, mlp, trees]}
  demo:
    methods: {raw: {epochs: 1}, vae: {epochs: 2}}
    probes: {max_rows: 3000}
  paper: &paper
    seeds: [0, 1, 2, 3, 4]
    embedded_train_rows: 50000
    probes: {max_rows: 50000}

adult_lambdas:
  <<: &grid
    extends: adult
    probes: {kinds: [paper], embeddings: [mu]}
  title: Adult, over the loss weights
  methods:
    raw: null
    vae: null
    odfr:
      variants: null
      lambda_e: [0.1, 0.2286, 0.3571, 0.4857, 0.6143, 0.7429, 0.8714, 1.0]
      lambda_od: [0.01, 0.02143, 0.03286, 0.04429, 0.05571, 0.06714, 0.07857, 0.09]

adult_gammas:
  <<: *grid
  title: Adult, over the weights' growth
  methods:
    raw: null
    vae: null
    odfr:
      variants: null
      gamma_e: [1.0, 1.143, 1.286, 1.429, 1.571, 1.714, 1.857, 2.0]
      gamma_od: [0.8, 0.929, 1.057, 1.186, 1.314, 1.443, 1.571, 1.7]

german:
  title: German
  dataset: german
  target: {column: credit, levels: {good: [good], bad: [bad]}}
  sensitive: [sex]
  split: split
  splits: {validation: 0}
  training: {keep: last, batch_size: 64}
  methods:
    raw: {epochs: 50, blank: [status_and_sex]}
    vae: *vae
    odfr:
      <<: *tabular
      epochs: 15
      lambda_od: 0.01
      lambda_e: 1.0
      gamma_od: 1.4
      gamma_e: 2.0
      variants: *ablations
  probes: {kinds: *all_probes}
  paper: *paper

yaleb:
  title: Yale B
  note: >-
    The preprocessing and training recipe was chosen on test rows, since 190 training images leave
    none to validate on.
  dataset: yaleb
  stand_in_rows: 1300
  # The protocol keeps every eighth pixel. Smoothing would blur the detail that light leaves alone.
  images: {size: [24, 21], resample: nearest, flatten: log_standardized}
  target: person
  sensitive: [light]
  split: split
  splits: {validation: 0}
  training: {keep: last, batch_size: 16, epochs: 100}
  methods:
    raw: {}
    odfr:
      <<: &faces
        {hidden: [], width: 100, sensitive_hidden: [100, 100], learning_rate: 1.0e-4,
         weight_decay: 5.0e-2, lambda_od: 0.037, lambda_e: 1.0, gamma_od: 1.1, gamma_e: 2.0}
      target_hidden: []
      variants: *ablations
  probes:
    kinds: *all_probes
    paper: {attribute_hidden: [100, 100], batch_size: 16}
  demo:
    training: {epochs: 30}
    probes: {embeddings: [mu, x]}
  paper: *paper

yaleb_report:
  title: Yale B (report's protocol)
  dataset: yaleb
  stand_in_rows: 1300
  images: {flatten: scaled}
  target: person
  sensitive: [{column: light_report, name: light}]
  split: split_report
  splits: {validation: 0}
  training: {keep: last, batch_size: 64, epochs: 30}
  methods:
    raw: {}
    odfr: {<<: *faces, target_hidden: [100, 100]}
  probes: {kinds: *all_probes, paper: {attribute_hidden: [100, 100]}}
  demo:
    images: {size: [16, 14]}
  paper:
    <<: *paper
    images: {size: [192, 168]}

cifar10:
  <<: &cifar
    images: {size: 32}
    split: split
    splits: {validation: 0}
    probes:
      kinds: *all_probes
      paper: {target_hidden: [256, 128], attribute_hidden: [256, 128], batch_size: 128}
    demo:
      stand_in_rows: 1500
      training:
        {encoder: cnn, pretrained: false, hidden: [8, 16], width: 8, epochs: 6, batch_size: 32,
         learning_rate: 3.0e-3, weight_decay: 0}
      probes: {kinds: [paper, linear], embeddings: [mu]}
    paper: *paper
  title: CIFAR-10
  dataset: cifar10
  target: alive
  sensitive: [class]
  training:
    <<: &pretrained
      {encoder: resnet18.a1_in1k, pretrained: true, width: 128, keep: last, batch_size: 128,
       learning_rate: 1.0e-4, weight_decay: 1.0e-2}
    epochs: 30
  methods:
    odfr:
      <<: &discriminators
        {target_hidden: [256, 128], sensitive_hidden: [256, 128], variants: *ablations,
         discriminator_learning_rate: 1.0e-2, discriminator_weight_decay: 1.0e-3}
      lambda_od: 0.063
      lambda_e: 1.0
      gamma_od: 1.7
      gamma_e: 1.0

cifar100:
  <<: *cifar
  title: CIFAR-100
  dataset: cifar100
  target: coarse
  sensitive: [fine]
  training: {<<: *pretrained, epochs: 80}
  methods:
    odfr: {<<: *discriminators, lambda_od: 0.0325, lambda_e: 0.1, gamma_od: 1.2, gamma_e: 1.67}
