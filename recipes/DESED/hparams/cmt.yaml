# ############################################################################
# Semi-supervised sound event detection with Confident Mean Teacher.
# Any key can be set on the command line: --method mean_teacher --lr 0.002
# Or give a file that holds only the keys that differ from this one's.
# `choose` builds, of its table, only the entry that its first argument names.
# ############################################################################

seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>, False]

# ################################## Data ####################################

# DESED, or a corpus in its layout. With no path at all, a demo is synthesised.
data_folder: null
strong_real: False  # Add DESED's strongly labelled real clips
test_set: dev  # dev or public

# Your own labels and audio. Each _tsv is a label file, a folder of them, or a
# list of either. Its audio is by default beside it.
strong_tsv: null
strong_folder: null
weak_tsv: null
weak_folder: null
unlabeled_folder: null
valid_tsv: null
valid_folder: null
test_tsv: null
test_folder: null
valid_share: 0.1  # Held out where there are no validation labels
channel: null  # The channel to use, from 1; by default all are averaged

# How to read label files whose columns or classes need saying.
label_column: null  # The column that holds the class
columns: null  # Such as onset=Start,duration=Length
classes: null  # Those to keep, such as wren,cuckoo; by default all
rename_classes: null  # Such as wren=bird,cuckoo=bird
class_name: null  # The one class of labels that name none

data_paths:
  data_folder: !ref <data_folder>
  strong_tsv: !ref <strong_tsv>
  strong_folder: !ref <strong_folder>
  weak_tsv: !ref <weak_tsv>
  weak_folder: !ref <weak_folder>
  unlabeled_folder: !ref <unlabeled_folder>
  valid_tsv: !ref <valid_tsv>
  valid_folder: !ref <valid_folder>
  test_tsv: !ref <test_tsv>
  test_folder: !ref <test_folder>
demo: !apply:cmt_plugin.settings.none_given [!ref <data_paths>]
demo_size: 1.0
corpus: !apply:cmt_plugin.settings.corpus_name [!ref <data_paths>]

prepare_only: False
cache_folder: null  # By default, cache/ in the output folder
cache_audio: False  # Resample every file once, instead of at each use
cache_audio_on_gpu: True  # On a GPU, do so for those that are slow to read

# ############################# The experiment ###############################

# full (the DCASE 2023 baseline's setting), small (minutes on a CPU), or auto
# (small, with what you leave at its default fitted to your training data)
# By default, full for a data_folder, small for the demo, and otherwise auto.
preset: !apply:cmt_plugin.settings.usual_preset
  - !ref <demo>
  - !ref <data_folder>
# cmt, cmt_plus, mean_teacher, pi_model, temporal_ensembling or supervised
method: cmt
network: crnn  # crnn, fdy or mfd
he_init: False  # Start fdy's and mfd's kernels as large as FDY-SED's

encoder: none  # none, whisper, beats, ast, or a module of your own
encoder_lr: 0.0  # Above 0, the encoder is trained too
init_from: null  # A model folder whose features and network to start from

output_folder: !apply:builtins.str.format
  - "results/{}/{}/{}"
  - !ref <corpus>
  - !apply:cmt_plugin.settings.run_name
    - !ref <preset>
    - !ref <method>
    - !ref <network>
    - !ref <encoder>
    - !ref <encoder_lr>
    - !ref <init_from>
  - !ref <seed>

# ########################### What each choice sets ##########################

network_defaults: !apply:cmt_plugin.choose
  - !ref <network>
  - crnn: !new:types.SimpleNamespace
      convolution: !name:torch.nn.Conv2d {kernel_size: 3, padding: 1}
      context_gating: False
      published_width: full
    fdy: !new:types.SimpleNamespace
      convolution: !name:cmt_plugin.FrequencyDynamicConvolution
        he_init: !ref <he_init>
      context_gating: True
      published_width: double
    mfd: !new:types.SimpleNamespace
      convolution: !name:cmt_plugin.MultiDimensionalDynamicConvolution
        he_init: !ref <he_init>
      context_gating: True
      published_width: double

preset_defaults: !apply:cmt_plugin.choose
  - !apply:cmt_plugin.choose
    - !ref <preset>
    - {full: full, small: small, auto: small}
  - full: !new:types.SimpleNamespace
      n_fft: 2048
      hop_length: 256
      n_mels: 128
      width: !ref <network_defaults.published_width>
      time_pooling: [2, 2, 1, 1, 1, 1, 1]
      frequency_pooling: [2, 2, 2, 2, 2, 2, 2]
      rnn_class: !name:torch.nn.GRU
      rnn_layers: 2
      dropout: 0.5
      initial_probability: 0.5
      mixup: 0.5
      filter_augment: 0.0
      time_shift: 0
      ema_decay: 0.999
      batch_sizes: [12, 12, 24]
      min_steps_per_epoch: 10
      clip_loss_on_strong: False
      schedule_epochs: 200
      lr: 0.001
      lr_ramp: 0.25
      final_lr: 1.0
      consistency_ramp: 0.25
    small: !new:types.SimpleNamespace
      n_fft: 1024
      hop_length: 1024
      n_mels: 64
      width: small
      time_pooling: [1, 1, 1]
      frequency_pooling: [4, 2, 2]
      # On a CPU, torch has a fused kernel for the LSTM and none for the GRU.
      rnn_class: !name:torch.nn.LSTM
      rnn_layers: 1
      dropout: 0.25
      initial_probability: 0.1
      mixup: 0.0
      filter_augment: 1.0
      time_shift: 78
      ema_decay: 0.99
      batch_sizes: [8, 4, 16]
      min_steps_per_epoch: 100
      clip_loss_on_strong: True
      schedule_epochs: !apply:cmt_plugin.choose
        - !ref <demo>
        - {True: 6, False: 20}
      lr: 0.003
      lr_ramp: 0.02
      final_lr: 0.1
      consistency_ramp: 0.4

width: !ref <preset_defaults.width>
width_defaults: !apply:cmt_plugin.choose
  - !ref <width>
  - small: !new:types.SimpleNamespace
      channels: [16, 32, 64]
      rnn_size: 64
    full: !new:types.SimpleNamespace
      channels: [16, 32, 64, 128, 128, 128, 128]
      rnn_size: 128
    double: !new:types.SimpleNamespace
      channels: [32, 64, 128, 256, 256, 256, 256]
      rnn_size: 256

# ################################ Features ##################################

sample_rate: 16000
window_seconds: 10.0
n_fft: !ref <preset_defaults.n_fft>
hop_length: !ref <preset_defaults.hop_length>
n_mels: !ref <preset_defaults.n_mels>
f_min: 0
f_max: null  # By default, half of the sample rate
noise_quantile: 0.0  # With 0.5, each band is divided by its median

# A front end, several by name, or null for the waveform itself
features: !new:cmt_plugin.MelMagnitudes
  sample_rate: !ref <sample_rate>
  n_fft: !ref <n_fft>
  hop_length: !ref <hop_length>
  n_mels: !ref <n_mels>
  f_min: !ref <f_min>
  f_max: !ref <f_max>
  noise_quantile: !ref <noise_quantile>

# ################################# Network ##################################

channels: !ref <width_defaults.channels>
rnn_size: !ref <width_defaults.rnn_size>
rnn_layers: !ref <preset_defaults.rnn_layers>
time_pooling: !ref <preset_defaults.time_pooling>
frequency_pooling: !ref <preset_defaults.frequency_pooling>
dropout: !ref <preset_defaults.dropout>
scale_bands: False  # Scale each mel band by itself, as FDY-SED does

# A factory, because the classes are known only once the labels are read.
build_network: !name:cmt_plugin.CRNN
  n_mels: !ref <n_mels>
  channels: !ref <channels>
  time_pooling: !ref <time_pooling>
  frequency_pooling: !ref <frequency_pooling>
  convolution: !ref <network_defaults.convolution>
  context_gating: !ref <network_defaults.context_gating>
  rnn_class: !ref <preset_defaults.rnn_class>
  rnn_size: !ref <rnn_size>
  rnn_layers: !ref <rnn_layers>
  dropout: !ref <dropout>
  scale_bands: !ref <scale_bands>
  initial_probability: !ref <preset_defaults.initial_probability>

grid: !new:cmt_plugin.FrameGrid
  sample_rate: !ref <sample_rate>
  hop_length: !ref <hop_length>
  columns_per_frame: !apply:math.prod [!ref <time_pooling>]
  window_seconds: !ref <window_seconds>

# ################################# Encoder ##################################

encoder_source: null  # A name on the Hugging Face hub, or a path
encoder_layers: null  # How many of its layers to keep, from the lowest
encoder_lr_decay: 0.5  # A layer's rate, as a share of the next one's
encoder_dropout: 0.25
embedding_size: 128  # The width to which its output is projected
cache_encoder: True  # Keep a frozen encoder's outputs on disk
# Whether the CNN runs beside it: always, except for the small CRNN
fuse_cnn: !apply:operator.ne [[!ref <preset>, !ref <network>], [small, crnn]]

chosen_encoder: !apply:cmt_plugin.settings.choose_or_own
  - !ref <encoder>
  - none: null
    whisper: !name:cmt_plugin.WhisperEncoder.pretrained
      source: !ref <encoder_source>
      n_layers: !ref <encoder_layers>
    beats: !name:cmt_plugin.BEATsEncoder.pretrained
      source: !ref <encoder_source>
      n_layers: !ref <encoder_layers>
    ast: !name:cmt_plugin.ASTEncoder.pretrained
      source: !ref <encoder_source>
      n_layers: !ref <encoder_layers>

# ################################## Model ###################################

# This is the description that the model folder stores.
build_model: !name:cmt_plugin.build_model
  grid: !ref <grid>
  features: !ref <features>
  build_network: !ref <build_network>
  encoder: !ref <chosen_encoder>
  fuse_cnn: !ref <fuse_cnn>
  train_encoder: !apply:operator.gt [!ref <encoder_lr>, 0]
  embedding_size: !ref <embedding_size>
  encoder_dropout: !ref <encoder_dropout>

# ############################### Augmentation ###############################

# Shares of batches and of clips, then lengths in frames. 0 turns one off.
mixup: !ref <preset_defaults.mixup>
filter_augment: !ref <preset_defaults.filter_augment>
time_shift: !ref <preset_defaults.time_shift>
time_mask: 0
mask_strong_only: False
# Modules of your own or SpeechBrain's, which must leave time in place
waveform_augment: null
feature_augment: null
# Whether unlabelled clips are neither shifted nor masked. Temporal ensembling
# needs that, since a stored frame target fits only the clip as it was.
keep_unlabeled: !apply:operator.eq [!ref <method>, temporal_ensembling]

views: !new:cmt_plugin.training.views.ViewMaker
  grid: !ref <grid>
  features: !ref <features>
  shared:
    - !new:cmt_plugin.nnet.augment.Mixup
      probability: !ref <mixup>
      alpha: 0.2
    - !new:cmt_plugin.nnet.augment.TimeShift
      grid: !ref <grid>
      max_frames: !ref <time_shift>
      labeled_only: !ref <keep_unlabeled>
    - !new:cmt_plugin.nnet.augment.TimeMask
      grid: !ref <grid>
      max_frames: !ref <time_mask>
      strong_only: !ref <mask_strong_only>
      labeled_only: !ref <keep_unlabeled>
  noise: !new:cmt_plugin.nnet.augment.FilterAugment
    probability: !ref <filter_augment>
  waveform_augment: !ref <waveform_augment>
  feature_augment: !ref <feature_augment>

# ################################## Method ##################################

ema_decay: !ref <preset_defaults.ema_decay>
ensemble_decay: 0.6
clip_threshold: 0.5
frame_threshold: 0.5
pseudo_label_median_frames: 7  # One odd length, or one for each class
doubt_margins: [0.3, 0.4]  # cmt_plus skips clips this near its threshold
confidence_limits: [0.2, 0.7]  # Shares of a class's surest clips' score
# CMT rewards only positives, and collapses at Mean Teacher's weight.
consistency_weight: !apply:cmt_plugin.choose
  - !ref <method>
  - cmt: 0.2
    cmt_plus: 1.0
    mean_teacher: 2.0
    pi_model: 2.0
    temporal_ensembling: 2.0
    supervised: 0.0

averaged_teacher: !new:cmt_plugin.AveragedTeacher [!ref <ema_decay>]

labeler: !apply:cmt_plugin.choose
  - !ref <method>
  - cmt: !new:cmt_plugin.ConfidentPseudoLabeler
      clip_threshold: !ref <clip_threshold>
      frame_threshold: !ref <frame_threshold>
      median_frames: !ref <pseudo_label_median_frames>
    cmt_plus: !new:cmt_plugin.MatchedPseudoLabeler
      median_frames: !ref <pseudo_label_median_frames>
      doubt_margins: !ref <doubt_margins>
      confidence_limits: !ref <confidence_limits>
    mean_teacher: null
    pi_model: null
    temporal_ensembling: null
    supervised: null

chosen_method: !apply:cmt_plugin.choose
  - !ref <method>
  - cmt: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss
        labeler: !ref <labeler>
      weight: !ref <consistency_weight>
    cmt_plus: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss
        labeler: !ref <labeler>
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
    supervised: !new:cmt_plugin.Method
      weight: 0.0

# ################################# Training #################################

# Strong, weak and unlabelled clips in each process's batch
batch_sizes: !ref <preset_defaults.batch_sizes>
min_steps_per_epoch: !ref <preset_defaults.min_steps_per_epoch>
clip_loss_on_strong: !ref <preset_defaults.clip_loss_on_strong>
weak_loss_weight: 1.0
rare_class_share: 0.0  # A class in fewer of the labelled clips is repeated
max_unlabeled: null  # The most unlabelled windows to use
# For cmt_plus, the share of those that hold a class: one, or one for each.
# By default, it is as in the labelled clips.
unlabeled_frequencies: null

# The ramps and the decay are shares of schedule_epochs. To stop sooner or go
# on longer without changing them, set number_of_epochs.
schedule_epochs: !ref <preset_defaults.schedule_epochs>
number_of_epochs: !ref <schedule_epochs>
lr: !ref <preset_defaults.lr>
lr_ramp: !ref <preset_defaults.lr_ramp>
final_lr: !ref <preset_defaults.final_lr>
consistency_ramp: !ref <preset_defaults.consistency_ramp>

schedule: !new:cmt_plugin.training.schedule.Schedule
  epochs: !ref <schedule_epochs>
  lr: !ref <lr>
  lr_ramp: !ref <lr_ramp>
  final_lr: !ref <final_lr>
  consistency_ramp: !ref <consistency_ramp>
epoch_counter: !new:speechbrain.utils.epoch_loop.EpochCounter
  limit: !ref <number_of_epochs>
opt_class: !name:torch.optim.Adam
  fused: True
max_grad_norm: .inf  # No clipping
ckpt_interval_minutes: 0  # Above 0, also saves within an epoch
tensorboard: False
train_logger: null  # One of SpeechBrain's, to use beside train_log.txt

# ################################# Scoring ##################################

median_frames: 7  # One odd length, or one for each class
tune_postprocessing: True  # For the exported model, on validation data
eval_batch_size: 24

# Changes to DCASE's criteria, such as alpha_st=0 or onset=0.02,offset=0.02
psds1: null
psds2: null
collars: null
segment_seconds: 1.0
scoring: !apply:cmt_plugin.evaluation.settings.scoring_settings
  psds1: !ref <psds1>
  psds2: !ref <psds2>
  collars: !ref <collars>
  segment_seconds: !ref <segment_seconds>

# ################################## Speed ###################################

num_workers: null  # By default half of the cores, up to 4
keep_freed_memory: True  # Have glibc reuse large blocks between steps
