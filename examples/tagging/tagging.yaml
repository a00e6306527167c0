# Classifying clips, in stock SpeechBrain.
seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>, False]
number_of_epochs: 4
steps_per_epoch: 20
batch_size: 32

features: !new:speechbrain.lobes.features.Fbank
  n_mels: 24
noise: !new:speechbrain.augment.freq_domain.SpectrogramDrop
  drop_length_low: 2
  drop_length_high: 8
encoder: !new:torch.nn.Sequential
  - !new:speechbrain.nnet.normalization.LayerNorm {input_size: 24}
  - !new:speechbrain.lobes.models.VanillaNN.VanillaNN
    input_shape: [1, 1, 24]
    dnn_neurons: 32
classifier: !new:torch.nn.Sequential
  - !new:speechbrain.nnet.linear.Linear {input_size: 32, n_neurons: 3}
  - !new:speechbrain.nnet.activations.Softmax {apply_log: True}
modules:
  encoder: !ref <encoder>
  classifier: !ref <classifier>
opt_class: !name:torch.optim.Adam {lr: 0.01}

# What confident pseudo-labelling adds.
ema_decay: 0.9
consistency_weight: 0.2
ramp_steps: 30
consistency: !new:cmt_plugin.ConfidentConsistencyLoss
  labeler: !new:cmt_plugin.ConfidentPseudoLabeler
    clip_threshold: 0.5
  single_label: True  # The outputs come from a log-softmax
