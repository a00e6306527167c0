# ############################################################################
# Sound event detection on DESED: the DCASE 2023 baseline's network, trained
# with Confident Mean Teacher (CMT; Xiao et al., arXiv:2302.09256). No published
# figure is of this pair: mfd_cmt.yaml is the paper's system.
# Set any key with a flag (--lr 0.002), or give a file of the keys that differ.
# `choose` picks from a table by name, and only what it picks is built.
# ############################################################################

seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>, False]

# Data. With neither folder, a demo is synthesised.
data_folder: null  # DESED, or a corpus in its layout
manifest_folder: null  # The manifests of any other corpus
strong_real: False  # Add DESED's strongly labelled real clips
test_set: dev  # dev or public
eval_folder: null  # Clips without labels, to score in the test set's place
valid_share: 0.1  # Held out where there are no validation labels
prepare_only: False
demo: !applyref:cmt_plugin.hparams.choices.none_given
  [!ref <data_folder>, !ref <manifest_folder>]
demo_size: 1.0

# This file is the preset full. The demo lays small.yaml over it, which changes
# the features, the network, the batches and the schedule.
preset: !applyref:cmt_plugin.choose [!ref <demo>, {True: small, False: full}]
# cmt, cmt_plus, mean_teacher, pi_model, temporal_ensembling, supervised, or
# distillation, for unlabelled clips that have soft labels
method: cmt
network: crnn  # crnn, fdy or mfd
# none, whisper, beats, ast, onnx, a module of your own, or birdnet, whose
# licence (CC BY-NC-SA 4.0) forbids commercial use
encoder: none
init_from: null  # A model folder whose features and network to start from

corpus: null  # A name; by default, that of the data's folder
output_folder: null  # By default, results/CORPUS/PRESET-METHOD-NETWORK/SEED
cache_folder: null  # By default, cache/ in the output folder

# Features
sample_rate: 16000
window_seconds: 10.0
n_fft: 2048
hop_length: 256
n_mels: 128
f_min: 0
f_max: null  # By default, half of the sample rate
noise_quantile: 0.0  # With 0.5, each band is divided by its median
features: !new:cmt_plugin.MelMagnitudes
  sample_rate: !ref <sample_rate>
  n_fft: !ref <n_fft>
  hop_length: !ref <hop_length>
  n_mels: !ref <n_mels>
  f_min: !ref <f_min>
  f_max: !ref <f_max>
  noise_quantile: !ref <noise_quantile>

# Network. It is a factory, since the classes are known only from the labels.
width: !applyref:cmt_plugin.choose
  [!ref <network>, {crnn: full, fdy: double, mfd: double}]
channels: !applyref:cmt_plugin.choose
  - !ref <width>
  - small: [16, 32, 64]
    full: [16, 32, 64, 128, 128, 128, 128]
    double: [32, 64, 128, 256, 256, 256, 256]
rnn_size: !applyref:cmt_plugin.choose
  [!ref <width>, {small: 64, full: 128, double: 256}]
rnn_layers: 2
time_pooling: [2, 2, 1, 1, 1, 1, 1]
frequency_pooling: [2, 2, 2, 2, 2, 2, 2]
dropout: 0.5
scale_bands: False  # Scale each mel band by itself, as FDY-SED does
attention: True  # If not, a clip's score is a self-weighted mean of frames
he_init: False  # Start fdy's and mfd's kernels as large as FDY-SED's
build_network: !name:cmt_plugin.CRNN
  n_mels: !ref <n_mels>
  channels: !ref <channels>
  time_pooling: !ref <time_pooling>
  frequency_pooling: !ref <frequency_pooling>
  convolution: !applyref:cmt_plugin.choose
    - !ref <network>
    - crnn: !name:torch.nn.Conv2d {kernel_size: 3, padding: 1}
      fdy: !name:cmt_plugin.FrequencyDynamicConvolution
        he_init: !ref <he_init>
      mfd: !name:cmt_plugin.MultiDimensionalDynamicConvolution
        he_init: !ref <he_init>
  context_gating: !applyref:operator.ne [!ref <network>, crnn]
  rnn_class: !name:torch.nn.GRU
  rnn_size: !ref <rnn_size>
  rnn_layers: !ref <rnn_layers>
  dropout: !ref <dropout>
  scale_bands: !ref <scale_bands>
  attention: !ref <attention>
  initial_probability: 0.5
grid: !new:cmt_plugin.FrameGrid
  sample_rate: !ref <sample_rate>
  hop_length: !ref <hop_length>
  columns_per_frame: !applyref:math.prod [!ref <time_pooling>]
  window_seconds: !ref <window_seconds>

# A pretrained encoder, if one is chosen
encoder_source: null  # A name on the Hugging Face hub, or a path
encoder_layers: null  # How many of its layers to keep, from the lowest
encoder_lr: 0.0  # Above 0, the encoder is trained too
encoder_lr_decay: 0.5  # A layer's rate, as a share of the next one's
encoder_dropout: 0.25
embedding_size: 128  # The width to which its output is projected
fuse_cnn: True  # Whether the CNN runs beside it
encoder_hop_length: null  # If given, Whisper hears the features' band with it
whisper_spectrogram: !applyref:cmt_plugin.choose
  - !ref <encoder_hop_length>
  - null: null
  - sample_rate: !ref <sample_rate>
    hop_length: !ref <encoder_hop_length>
    f_min: !ref <f_min>
    f_max: !ref <f_max>
    noise_quantile: !ref <noise_quantile>

# birdnet and onnx are coarse in time, so they join the CNN or a fine encoder.
encoder_sample_rate: null  # These three describe the file of onnx
encoder_window_seconds: null
encoder_output: null
coarse_encoder: !applyref:cmt_plugin.choose
  - !ref <encoder>
  - birdnet: !name:cmt_plugin.BirdNETEncoder.pretrained
      source: !ref <encoder_source>
    onnx: !name:cmt_plugin.OnnxEncoder.pretrained
      source: !ref <encoder_source>
      sample_rate: !ref <encoder_sample_rate>
      window_seconds: !ref <encoder_window_seconds>
      output: !ref <encoder_output>
  - null
fine_encoder: none  # none or whisper
fine_encoder_source: null
chosen_fine_encoder: !applyref:cmt_plugin.choose
  - !ref <fine_encoder>
  - none: null
    whisper: !name:cmt_plugin.WhisperEncoder.pretrained
      source: !ref <fine_encoder_source>
      n_layers: !ref <encoder_layers>
      spectrogram: !ref <whisper_spectrogram>
chosen_encoder: !applyref:cmt_plugin.hparams.choices.choose_or_own
  - !ref <encoder>
  - none: null
    whisper: !name:cmt_plugin.WhisperEncoder.pretrained
      source: !ref <encoder_source>
      n_layers: !ref <encoder_layers>
      spectrogram: !ref <whisper_spectrogram>
    beats: !name:cmt_plugin.BEATsEncoder.pretrained
      {source: !ref <encoder_source>, n_layers: !ref <encoder_layers>}
    ast: !name:cmt_plugin.ASTEncoder.pretrained
      {source: !ref <encoder_source>, n_layers: !ref <encoder_layers>}
    birdnet: !ref <chosen_fine_encoder>
    onnx: !ref <chosen_fine_encoder>

# The model, from waveforms to probabilities. The model folder stores this.
build_model: !name:cmt_plugin.build_model
  grid: !ref <grid>
  features: !ref <features>
  build_network: !ref <build_network>
  encoder: !ref <chosen_encoder>
  coarse_encoder: !ref <coarse_encoder>
  fuse_cnn: !ref <fuse_cnn>
  train_encoder: !applyref:operator.gt [!ref <encoder_lr>, 0]
  embedding_size: !ref <embedding_size>
  encoder_dropout: !ref <encoder_dropout>

# Augmentation. 0 turns one off.
mixup: 0.5  # The share of batches
add_events: 0.0  # The share in which strong clips join the unlabelled ones
filter_augment: 0.0  # The share of clips
time_shift: 0  # Frames
time_mask: 0  # Frames
mask_strong_only: False
waveform_augment: null  # Modules that leave time in place
feature_augment: null  # The same, drawn for each network
# Temporal ensembling's stored targets fit only clips that were not moved.
keep_unlabeled: !applyref:operator.eq [!ref <method>, temporal_ensembling]
views: !new:cmt_plugin.training.views.ViewMaker
  grid: !ref <grid>
  features: !ref <features>
  shared:
    - !applyref:cmt_plugin.choose
      - !ref <method>
      - distillation: !new:cmt_plugin.training.distillation.MixUnlabeled
      - !new:cmt_plugin.nnet.augment.Mixup
        {probability: !ref <mixup>, alpha: 0.2}
    - !new:cmt_plugin.nnet.augment.TimeShift
      [!ref <grid>, !ref <time_shift>, !ref <keep_unlabeled>]
    - !new:cmt_plugin.nnet.augment.TimeMask
      grid: !ref <grid>
      max_frames: !ref <time_mask>
      labeled_only: !ref <keep_unlabeled>
      strong_only: !ref <mask_strong_only>
  noise: !new:cmt_plugin.nnet.augment.FilterAugment [!ref <filter_augment>]
  waveform_augment: !ref <waveform_augment>
  feature_augment: !ref <feature_augment>
  add_events: !applyref:cmt_plugin.choose
    [!ref <keep_unlabeled>, {True: 0.0, False: !ref <add_events>}]

# The teacher, whose weights are a moving average (EMA) of the student's
ema_decay: 0.999  # Lower in the first steps, where it is a plain mean
ensemble_decay: 0.6  # For temporal ensembling, which averages outputs instead
averaged_teacher: !new:cmt_plugin.AveragedTeacher [!ref <ema_decay>]

# Its pseudo-labels (equations 3 and 4), and their weights (7 and 8)
clip_threshold: 0.5
frame_threshold: 0.5
pseudo_label_median_frames: 7  # One odd length, or one a class; 1 for none
clip_gate: True  # Or frames are labelled whatever their clip scores
confidence_weights: True  # Or every pseudo-label has weight 1
doubt_margins: [0.3, 0.4]  # cmt_plus skips clips this near its threshold
confidence_limits: [0.2, 0.7]  # Shares of a class's surest clips' score
labeler: !applyref:cmt_plugin.choose
  - !ref <method>
  - cmt: !new:cmt_plugin.ConfidentPseudoLabeler
      clip_threshold: !ref <clip_threshold>
      frame_threshold: !ref <frame_threshold>
      median_frames: !ref <pseudo_label_median_frames>
      clip_gate: !ref <clip_gate>
      confidence_weights: !ref <confidence_weights>
    cmt_plus: !new:cmt_plugin.MatchedPseudoLabeler
      median_frames: !ref <pseudo_label_median_frames>
      doubt_margins: !ref <doubt_margins>
      confidence_limits: !ref <confidence_limits>
  - null

# The consistency loss (equations 5 and 6). This table ends with a default.
# CMT rewards only positives, and collapses at Mean Teacher's weight.
consistency_weight: !applyref:cmt_plugin.choose
  - !ref <method>
  - {cmt: 0.2, cmt_plus: 1.0, distillation: 4.0, supervised: 0.0}
  - 2.0
own_methods: {}  # Further ones, by name
chosen_method: !applyref:cmt_plugin.hparams.choices.choose_among
  - !ref <method>
  - cmt: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss [!ref <labeler>]
      weight: !ref <consistency_weight>
    cmt_plus: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss [!ref <labeler>]
      weight: !ref <consistency_weight>
    mean_teacher: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.MSEConsistencyLoss
      weight: !ref <consistency_weight>
    pi_model: !new:cmt_plugin.Method
      targets: !new:cmt_plugin.SecondPass
      consistency: !new:cmt_plugin.MSEConsistencyLoss
      weight: !ref <consistency_weight>
    temporal_ensembling: !new:cmt_plugin.Method
      targets: !new:cmt_plugin.TemporalEnsemble [!ref <ensemble_decay>]
      consistency: !new:cmt_plugin.MSEConsistencyLoss
      weight: !ref <consistency_weight>
    distillation: !new:cmt_plugin.Method
      targets: !new:cmt_plugin.training.distillation.SoftLabels
      consistency: !new:cmt_plugin.training.distillation.SoftLabelLoss
      weight: !ref <consistency_weight>
    supervised: !new:cmt_plugin.Method {weight: 0.0}
  - !ref <own_methods>

# Batches, and the supervised losses
batch_sizes: [12, 12, 24]  # Strong, weak and unlabelled clips, per process
min_steps_per_epoch: 10
rare_class_share: 0.0  # A class in fewer of the labelled clips is repeated
max_unlabeled: null  # The most unlabelled windows to use
unlabeled_frequencies: null  # For cmt_plus; by default, as in the labels
separate_events: False  # Keep close events apart, in targets and in tuning
clip_loss_on_strong: False
weak_loss_weight: 1.0
own_losses: {}  # Further terms by name, each a function of the Brain's Outputs

# The schedule. Its ramps and its decay are shares of schedule_epochs.
schedule_epochs: 200
number_of_epochs: !ref <schedule_epochs>  # To stop sooner, or to go on
lr: 0.001
lr_ramp: 0.25
final_lr: 1.0  # The share of lr that is left at the end; 1 for no decay
consistency_ramp: 0.25
schedule: !new:cmt_plugin.training.schedule.Schedule
  epochs: !ref <schedule_epochs>
  lr: !ref <lr>
  lr_ramp: !ref <lr_ramp>
  final_lr: !ref <final_lr>
  consistency_ramp: !ref <consistency_ramp>
epoch_counter: !new:speechbrain.utils.epoch_loop.EpochCounter
  limit: !ref <number_of_epochs>
opt_class: !name:torch.optim.Adam {fused: True}
max_grad_norm: .inf  # No clipping

# Scoring: PSDS and the F1 scores, after a median filter
median_frames: 7  # On the scores: one odd length, or one for each class
one_class_at_a_time: False  # Only the likeliest class scores in a frame
tune_postprocessing: True  # For the exported model, on validation data
psds1: null  # Changes to DCASE's criteria, such as alpha_st=0
psds2: null
collars: null  # Such as onset=0.02,offset=0.02
segment_seconds: 1.0
raw_scores: False  # Write the test scores before any filter, too
scoring: !apply:cmt_plugin.evaluation.settings.scoring_settings
  [!ref <psds1>, !ref <psds2>, !ref <collars>, !ref <segment_seconds>]

# Logs and speed, which change no result
ckpt_interval_minutes: 0  # Above 0, also saves within an epoch
tensorboard: False
train_logger: null  # One of SpeechBrain's, to use beside train_log.txt
eval_batch_size: 24
num_workers: null  # By default half of the cores, up to 4
cache_audio: False  # Resample every file once, instead of at each use
cache_audio_on_gpu: True  # On a GPU, do so for those that are slow to read
cache_encoder: True  # Keep a frozen encoder's outputs on disk
keep_freed_memory: True  # Have glibc reuse large blocks between steps
