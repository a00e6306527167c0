# Only what differs from the recipe's cmt.yaml. mine.py is beside this file.
preset: small

features: !new:mine.LogSpectrum
  n_bands: !ref <n_mels>
  hop_length: !ref <hop_length>
build_network: !name:mine.Net
  n_mels: !ref <n_mels>
waveform_augment: !new:mine.RandomGain
feature_augment: !new:speechbrain.augment.freq_domain.SpectrogramDrop
  dim: 2
  drop_length_low: 1
  drop_length_high: 4
labeler: !new:mine.SureLabeler
opt_class: !name:torch.optim.AdamW
  weight_decay: 0.1
