format_version: 2
code: []
classes: !apply:json.loads ['["(1, 2)", "007", "Grünspecht $x^$"]']
grid: !new:cmt_plugin.FrameGrid
  sample_rate: 8000
  hop_length: 256
  columns_per_frame: 2
  window_seconds: 2.0
model: !apply:cmt_plugin.build_model
  grid: !ref '<grid>'
  features: !new:cmt_plugin.MelMagnitudes
    sample_rate: 8000
    n_fft: 512
    hop_length: 256
    n_mels: 16
    f_min: 0
    f_max: null
    noise_quantile: 0.0
  build_network: !name:cmt_plugin.CRNN
    n_mels: 16
    channels: [4, 8]
    time_pooling: [2, 1]
    frequency_pooling: [2, 2]
    convolution: !name:torch.nn.Conv2d
      kernel_size: 3
      padding: 1
    context_gating: false
    rnn_class: !name:torch.nn.LSTM {}
    rnn_size: 8
    rnn_layers: 1
    dropout: 0.25
    scale_bands: false
    initial_probability: 0.1
  encoder: !new:cmt_plugin.WhisperEncoder
    n_layers: 1
    width: 8
    n_heads: 2
    hidden: 8
    n_mels: 80
  fuse_cnn: true
  train_encoder: false
  embedding_size: 8
  encoder_dropout: 0.25
  magnitudes: [features]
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
