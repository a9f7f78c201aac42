# The runs on real data behind docs/sisa.md. Point the paths at your copies.
scale: paper
seeds: [0, 1, 2]
hardware: cpu
data:
  adult: {root: data/adult}
experiments:
  adult_employer:
    methods: &methods
      {erm: {}, erm_f: {}, dirt: {}, fatdm: {}, sisa: {}, sisa_one_encoder: {}, ffvae: {}}
    probes: {max_rows: 2000}
  xray:
    table: data/nih_cxr/labels.csv
    images: {column: file, root: data/nih_cxr/images}
    target: effusion
    sensitive: [sex, {column: age, bins: [50]}]
    domain: {rotations: [0, 15, 30]}
    group: patient_id
    held_out: [15]
    methods: *methods
