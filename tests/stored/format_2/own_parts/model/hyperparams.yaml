format_version: 2
code: [mine.py]
classes: !apply:json.loads ['["(1, 2)", "007", "Grünspecht $x^$"]']
grid: !new:cmt_plugin.FrameGrid
  sample_rate: 8000
  hop_length: 256
  columns_per_frame: 2
  window_seconds: 2.0
model: !apply:cmt_plugin.build_model
  grid: !ref '<grid>'
  features: !new:mine.LogSpectrum
    n_bands: 16
    hop_length: 256
  build_network: !name:mine.Net
    n_mels: 16
  encoder: null
  fuse_cnn: false
  train_encoder: false
  embedding_size: 128
  encoder_dropout: 0.25
  magnitudes: []
  classes: !ref '<classes>'
filters:
- !new:cmt_plugin.ClassFilter
  median_frames: 7
  clip_mask: false
  box_frames: 0
  box_margin: 2.0
  threshold: 0.5
- !new:cmt_plugin.ClassFilter
  median_frames: 7
  clip_mask: false
  box_frames: 0
  box_margin: 2.0
  threshold: 0.5
- !new:cmt_plugin.ClassFilter
  median_frames: 7
  clip_mask: false
  box_frames: 0
  box_margin: 2.0
  threshold: 0.5
modules:
  model: !ref <model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    model: !ref <model>
  custom_hooks:
    model: !name:cmt_plugin.load_weights
