format_version: 1
classes: !apply:json.loads ['["(1, 2)", "007", "Grünspecht $x^$", "NA", "no"]']
grid: !new:cmt_plugin.FrameGrid
  sample_rate: 8000
  hop_length: 256
  columns_per_frame: 2
  window_seconds: 2.0
features: !new:cmt_plugin.MelMagnitudes
  sample_rate: 8000
  n_fft: 512
  hop_length: 256
  n_mels: 16
model: !new:cmt_plugin.CRNN
  n_classes: 5
  n_mels: 16
  channels: [4, 8]
  time_pooling: [2, 1]
  frequency_pooling: [2, 2]
  convolution: !name:cmt_plugin.FrequencyDynamicConvolution ''
  context_gating: true
  rnn_class: !name:torch.nn.LSTM ''
  rnn_size: 8
  rnn_layers: 1
  dropout: 0
  initial_probability: 0.1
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
  features: !ref <features>
  model: !ref <model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables:
    model: !ref <model>
  custom_hooks:
    model: !name:cmt_plugin.load_weights
