# --preset fmixbert-paper at 1:40 on its own base-sized encoders, shrunk to two CPU cores.
translate:
  by_language:
    en: {model: google/flan-t5-base, pivots: [de, fr]}
  max_words: 2500
model:
  max_length: 64
split:
  labels: 2050
  unlabelled: 2000
  holdout_per_class: 1000
train:
  epochs: 2
  learning_rate: 3.0e-5
  head_learning_rate: 1.0e-3
  dropout: 0
  freeze_embeddings: true
study:
  methods: [bert, f_mixbert]
  ratios: [40]
  seeds: 1
