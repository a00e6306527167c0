# Generated from 'recipes/DESED/hparams/cmt.yaml'
# yamllint disable
# ############################################################################
# Semi-supervised sound event detection with Confident Mean Teacher.
# Any key can be set on the command line: --method mean_teacher --lr 0.002
# Or give a file that holds only the keys that differ from this one's.
# `choose` builds, of its table, only the entry that its first argument names.
# ############################################################################

seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [1, false]

# ################################## Data ####################################

# DESED, or a corpus in its layout. With no path at all, a demo is synthesised.
data_folder:
strong_real: false  # Add DESED's strongly labelled real clips
test_set: dev  # dev or public

# Your own labels and audio. Each _tsv is a label file, a folder of them, or a
# list of either. Its audio is by default beside it.
strong_tsv: &id001 !new:pathlib.Path [plain/strong.tsv]
strong_folder: &id002 !new:pathlib.Path [plain/strong]
weak_tsv:
weak_folder:
unlabeled_folder: &id003 !new:pathlib.Path [plain/unlabeled]
valid_tsv:
valid_folder:
test_tsv: &id004 !new:pathlib.Path [plain/test.tsv]
test_folder: &id005 !new:pathlib.Path [plain/test]
valid_share: 0.1  # Held out where there are no validation labels
channel:       # The channel to use, from 1; by default all are averaged

# How to read label files whose columns or classes need saying.
label_column:       # The column that holds the class
columns:       # Such as onset=Start,duration=Length
classes:       # Those to keep, such as wren,cuckoo; by default all
rename_classes:       # Such as wren=bird,cuckoo=bird
class_name:       # The one class of labels that name none

data_paths: &id006
  data_folder:
  strong_tsv: *id001
  strong_folder: *id002
  weak_tsv:
  weak_folder:
  unlabeled_folder: *id003
  valid_tsv:
  valid_folder:
  test_tsv: *id004
  test_folder: *id005
demo: &id008 !apply:cmt_plugin.settings.none_given [*id006]
demo_size: 1.0
corpus: !apply:cmt_plugin.settings.corpus_name [*id006]

prepare_only: false
cache_folder:       # By default, cache/ in the output folder
cache_audio: false  # Resample every file once, instead of at each use
cache_audio_on_gpu: true  # On a GPU, do so for those that are slow to read

# ############################# The experiment ###############################

# full (the DCASE 2023 baseline's setting), small (minutes on a CPU), or auto
# (small, with what you leave at its default fitted to your training data)
preset: auto
# cmt, cmt_plus, mean_teacher, pi_model, temporal_ensembling or supervised
method: cmt_plus
network: crnn  # crnn, fdy or mfd
he_init: false  # Start fdy's and mfd's kernels as large as FDY-SED's

encoder: none  # none, whisper, beats, ast, or a module of your own
encoder_lr: 0.0  # Above 0, the encoder is trained too
init_from:       # A model folder whose features and network to start from

output_folder: !new:pathlib.Path [auto]
network_defaults: &id007 !apply:cmt_plugin.choose
- crnn
- crnn: !new:types.SimpleNamespace
    convolution: !name:torch.nn.Conv2d {kernel_size: 3, padding: 1}
    context_gating: false
    published_width: full
  fdy: !new:types.SimpleNamespace
    convolution: !name:cmt_plugin.FrequencyDynamicConvolution
      he_init: false
    context_gating: true
    published_width: double
  mfd: !new:types.SimpleNamespace
    convolution: !name:cmt_plugin.MultiDimensionalDynamicConvolution
      he_init: false
    context_gating: true
    published_width: double

preset_defaults: &id009 !apply:cmt_plugin.choose
- !apply:cmt_plugin.choose
  - auto
  - {full: full, small: small, auto: small}
- full: !new:types.SimpleNamespace
    n_fft: 2048
    hop_length: 256
    n_mels: 128
    width: !apply:getattr
    - *id007
    - published_width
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
    clip_loss_on_strong: false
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
    clip_loss_on_strong: true
    schedule_epochs: !apply:cmt_plugin.choose
    - *id008
    - {true: 6, false: 20}
    lr: 0.003
    lr_ramp: 0.02
    final_lr: 0.1
    consistency_ramp: 0.4

width: &id010 !apply:getattr
- *id009
- width
width_defaults: !apply:cmt_plugin.choose
- *id010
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

sample_rate: 4000
window_seconds: 2.0
n_fft: 128
hop_length: 64
n_mels: 48
f_min: 317
f_max: 1984  # By default, half of the sample rate
noise_quantile: 0.0  # With 0.5, each band is divided by its median

# A front end, several by name, or null for the waveform itself
features: &id017 !new:cmt_plugin.MelMagnitudes
  sample_rate: 4000
  n_fft: 128
  hop_length: 64
  n_mels: 48
  f_min: 317
  f_max: 1984
  noise_quantile: 0.0

# ################################# Network ##################################

channels: &id011 [2, 2, 2]
rnn_size: 4
rnn_layers: &id014 !apply:getattr
- *id009
- rnn_layers
time_pooling: &id012 !apply:getattr
- *id009
- time_pooling
frequency_pooling: &id013 !apply:getattr
- *id009
- frequency_pooling
dropout: &id015 !apply:getattr
- *id009
- dropout
scale_bands: false  # Scale each mel band by itself, as FDY-SED does

# A factory, because the classes are known only once the labels are read.
build_network: &id018 !name:cmt_plugin.CRNN
  n_mels: 48
  channels: *id011
  time_pooling: *id012
  frequency_pooling: *id013
  convolution: !apply:getattr
  - *id007
  - convolution
  context_gating: !apply:getattr
  - *id007
  - context_gating
  rnn_class: !apply:getattr
  - *id009
  - rnn_class
  rnn_size: 4
  rnn_layers: *id014
  dropout: *id015
  scale_bands: false
  initial_probability: !apply:getattr

  - *id009
  - initial_probability
grid: &id016 !new:cmt_plugin.FrameGrid
  sample_rate: 4000
  hop_length: 64
  columns_per_frame: !apply:math.prod [*id012]
  window_seconds: 2.0

# ################################# Encoder ##################################

encoder_source:       # A name on the Hugging Face hub, or a path
encoder_layers:       # How many of its layers to keep, from the lowest
encoder_lr_decay: 0.5  # A layer's rate, as a share of the next one's
encoder_dropout: 0.25
embedding_size: 128  # The width to which its output is projected
cache_encoder: true  # Keep a frozen encoder's outputs on disk
# Whether the CNN runs beside it: always, except for the small CRNN
fuse_cnn: &id020 !apply:operator.ne [[auto, crnn], [small, crnn]]

chosen_encoder: &id019 !apply:cmt_plugin.settings.choose_or_own
- none
- none:
  whisper: !name:cmt_plugin.WhisperEncoder.pretrained
    source:
    n_layers:
  beats: !name:cmt_plugin.BEATsEncoder.pretrained
    source:
    n_layers:
  ast: !name:cmt_plugin.ASTEncoder.pretrained
    source:
    n_layers:

# ################################## Model ###################################

# This is the description that the model folder stores.
build_model: !name:cmt_plugin.build_model
  grid: *id016
  features: *id017
  build_network: *id018
  encoder: *id019
  fuse_cnn: *id020
  train_encoder: !apply:operator.gt [0.0, 0]
  embedding_size: 128
  encoder_dropout: 0.25

# ############################### Augmentation ###############################

# Shares of batches and of clips, then lengths in frames. 0 turns one off.
mixup: &id021 !apply:getattr
- *id009
- mixup
filter_augment: &id023 !apply:getattr
- *id009
- filter_augment
time_shift: 63
time_mask: 0
mask_strong_only: false
# Modules of your own or SpeechBrain's, which must leave time in place
waveform_augment:
feature_augment:
# Whether unlabelled clips are neither shifted nor masked. Temporal ensembling
# needs that, since a stored frame target fits only the clip as it was.
keep_unlabeled: &id022 !apply:operator.eq [cmt_plus, temporal_ensembling]

views: !new:cmt_plugin.training.views.ViewMaker
  grid: *id016
  features: *id017
  shared:
  - !new:cmt_plugin.nnet.augment.Mixup
    probability: *id021
    alpha: 0.2
  - !new:cmt_plugin.nnet.augment.TimeShift
    grid: *id016
    max_frames: 63
    labeled_only: *id022
  - !new:cmt_plugin.nnet.augment.TimeMask
    grid: *id016
    max_frames: 0
    strong_only: false
    labeled_only: *id022
  noise: !new:cmt_plugin.nnet.augment.FilterAugment
    probability: *id023
  waveform_augment:
  feature_augment:

# ################################## Method ##################################

ema_decay: &id024 !apply:getattr
- *id009
- ema_decay
ensemble_decay: 0.6
clip_threshold: 0.5
frame_threshold: 0.5
pseudo_label_median_frames: 31 # One odd length, or one for each class
doubt_margins: &id025 [0.3, 0.4] # cmt_plus skips clips this near its threshold
confidence_limits: &id026 [0.2, 0.7] # Shares of a class's surest clips' score
# CMT rewards only positives, and collapses at Mean Teacher's weight.
consistency_weight: &id029 !apply:cmt_plugin.choose
- cmt_plus
- cmt: 0.2
  cmt_plus: 1.0
  mean_teacher: 2.0
  pi_model: 2.0
  temporal_ensembling: 2.0
  supervised: 0.0

averaged_teacher: &id027 !new:cmt_plugin.AveragedTeacher [*id024]

labeler: &id028 !apply:cmt_plugin.choose
- cmt_plus
- cmt: !new:cmt_plugin.ConfidentPseudoLabeler
    clip_threshold: 0.5
    frame_threshold: 0.5
    median_frames: 31
  cmt_plus: !new:cmt_plugin.MatchedPseudoLabeler
    median_frames: 31
    doubt_margins: *id025
    confidence_limits: *id026
  mean_teacher:
  pi_model:
  temporal_ensembling:
  supervised:
chosen_method: !apply:cmt_plugin.choose
- cmt_plus
- cmt: !new:cmt_plugin.Method
    targets: *id027
    consistency: !new:cmt_plugin.ConfidentConsistencyLoss
      labeler: *id028
    weight: *id029
  cmt_plus: !new:cmt_plugin.Method
    targets: *id027
    consistency: !new:cmt_plugin.ConfidentConsistencyLoss
      labeler: *id028
    weight: *id029
  mean_teacher: !new:cmt_plugin.Method
    targets: *id027
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id029
  pi_model: !new:cmt_plugin.Method
    targets: !new:cmt_plugin.SecondPass
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id029
  temporal_ensembling: !new:cmt_plugin.Method
    targets: !new:cmt_plugin.TemporalEnsemble [0.6]
    consistency: !new:cmt_plugin.MSEConsistencyLoss
    weight: *id029
  supervised: !new:cmt_plugin.Method
    weight: 0.0

# ################################# Training #################################

# Strong, weak and unlabelled clips in each process's batch
batch_sizes:
- 6
- 0
- 8
min_steps_per_epoch: 2
clip_loss_on_strong: !apply:getattr
- *id009
- clip_loss_on_strong
weak_loss_weight: 1.0
rare_class_share: 0.1  # A class in fewer of the labelled clips is repeated
max_unlabeled:       # The most unlabelled windows to use
# For cmt_plus, the share of those that hold a class: one, or one for each.
# By default, it is as in the labelled clips.
unlabeled_frequencies:

# The ramps and the decay are shares of schedule_epochs. To stop sooner or go
# on longer without changing them, set number_of_epochs.
schedule_epochs: 1
number_of_epochs: 1
lr: &id030 !apply:getattr
- *id009
- lr
lr_ramp: &id031 !apply:getattr
- *id009
- lr_ramp
final_lr: &id032 !apply:getattr
- *id009
- final_lr
consistency_ramp: &id033 !apply:getattr

- *id009
- consistency_ramp
schedule: !new:cmt_plugin.training.schedule.Schedule
  epochs: 1
  lr: *id030
  lr_ramp: *id031
  final_lr: *id032
  consistency_ramp: *id033
epoch_counter: !new:speechbrain.utils.epoch_loop.EpochCounter
  limit: 1
opt_class: !name:torch.optim.Adam
  fused: true
max_grad_norm: .inf  # No clipping
ckpt_interval_minutes: 0  # Above 0, also saves within an epoch
tensorboard: false
train_logger:       # One of SpeechBrain's, to use beside train_log.txt

# ################################# Scoring ##################################

median_frames: 31 # One odd length, or one for each class
tune_postprocessing: false # For the exported model, on validation data
eval_batch_size: 24

# Changes to DCASE's criteria, such as alpha_st=0 or onset=0.02,offset=0.02
psds1:
psds2:
collars:
segment_seconds: 1.0
scoring: !apply:cmt_plugin.evaluation.settings.scoring_settings
  psds1:
  psds2:
  collars:
  segment_seconds: 1.0

# ################################## Speed ###################################

num_workers: 0     # By default half of the cores, up to 4
keep_freed_memory: false # Have glibc reuse large blocks between steps
