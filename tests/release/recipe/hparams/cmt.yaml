# ############################################################################
# Semi-supervised sound event detection with Confident Mean Teacher.
# Any key can be set on the command line: --method mean_teacher --lr 0.002
# `choose` picks, from its table, the entry that its first argument names.
# ############################################################################

seed: 1
__set_seed: !apply:speechbrain.utils.seed_everything [!ref <seed>, False]

# ################################## Data ####################################

# DESED, or a corpus in its layout. With no path at all, a demo is synthesised.
data_folder: null
strong_real: False  # Add DESED's strongly labelled real clips
test_set: dev  # dev or public

# Your own tables and audio. A table's audio is by default beside it.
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

# ############################# The experiment ###############################

# full (the DCASE 2023 baseline's setting) or small (minutes on a CPU)
preset: !apply:cmt_plugin.choose [!ref <demo>, {True: small, False: full}]
# cmt, cmt_plus, mean_teacher, pi_model, temporal_ensembling or supervised
method: cmt
network: crnn  # crnn, fdy or mfd

output_folder: !apply:builtins.str.format
  - "results/{}/{}-{}-{}/{}"
  - !ref <corpus>
  - !ref <preset>
  - !ref <method>
  - !ref <network>
  - !ref <seed>

# ################################ Features ##################################

sample_rate: 16000
window_seconds: 10.0
n_fft: !apply:cmt_plugin.choose [!ref <preset>, {full: 2048, small: 1024}]
hop_length: !apply:cmt_plugin.choose [!ref <preset>, {full: 256, small: 1024}]
n_mels: !apply:cmt_plugin.choose [!ref <preset>, {full: 128, small: 64}]

features: !new:cmt_plugin.MelMagnitudes
  sample_rate: !ref <sample_rate>
  n_fft: !ref <n_fft>
  hop_length: !ref <hop_length>
  n_mels: !ref <n_mels>

# ################################# Network ##################################

# The published dynamic networks are twice as wide as the CRNN.
width: !apply:cmt_plugin.choose
  - !ref <preset>
  - small: small
    full: !apply:cmt_plugin.choose
      - !ref <network>
      - {crnn: full, fdy: double, mfd: double}
channels: !apply:cmt_plugin.choose
  - !ref <width>
  - small: [16, 32, 64]
    full: [16, 32, 64, 128, 128, 128, 128]
    double: [32, 64, 128, 256, 256, 256, 256]
rnn_size: !apply:cmt_plugin.choose
  - !ref <width>
  - {small: 64, full: 128, double: 256}
rnn_layers: !apply:cmt_plugin.choose [!ref <preset>, {full: 2, small: 1}]
time_pooling: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: [2, 2, 1, 1, 1, 1, 1], small: [1, 1, 1]}
frequency_pooling: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: [2, 2, 2, 2, 2, 2, 2], small: [4, 2, 2]}
dropout: !apply:cmt_plugin.choose [!ref <preset>, {full: 0.5, small: 0.25}]

# A factory, because the classes are known only once the labels are read.
build_network: !name:cmt_plugin.CRNN
  n_mels: !ref <n_mels>
  channels: !ref <channels>
  time_pooling: !ref <time_pooling>
  frequency_pooling: !ref <frequency_pooling>
  convolution: !apply:cmt_plugin.choose
    - !ref <network>
    - crnn: !name:torch.nn.Conv2d {kernel_size: 3, padding: 1}
      fdy: !name:cmt_plugin.FrequencyDynamicConvolution
      mfd: !name:cmt_plugin.MultiDimensionalDynamicConvolution
  context_gating: !apply:cmt_plugin.choose
    - !ref <network>
    - {crnn: False, fdy: True, mfd: True}
  # On a CPU, torch has a fused kernel for the LSTM and none for the GRU.
  rnn_class: !apply:cmt_plugin.choose
    - !ref <preset>
    - full: !name:torch.nn.GRU
      small: !name:torch.nn.LSTM
  rnn_size: !ref <rnn_size>
  rnn_layers: !ref <rnn_layers>
  dropout: !ref <dropout>
  initial_probability: !apply:cmt_plugin.choose
    - !ref <preset>
    - {full: 0.5, small: 0.1}

grid: !new:cmt_plugin.FrameGrid
  sample_rate: !ref <sample_rate>
  hop_length: !ref <hop_length>
  columns_per_frame: !apply:math.prod [!ref <time_pooling>]
  window_seconds: !ref <window_seconds>

# ############################### Augmentation ###############################

# Shares of batches and of clips, then lengths in frames. 0 turns one off.
mixup: !apply:cmt_plugin.choose [!ref <preset>, {full: 0.5, small: 0.0}]
filter_augment: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: 0.0, small: 1.0}
time_shift: !apply:cmt_plugin.choose [!ref <preset>, {full: 0, small: 78}]
time_mask: 0
# A stored frame target fits only the clip as it was.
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
      labeled_only: !ref <keep_unlabeled>
  noise: !new:cmt_plugin.nnet.augment.FilterAugment
    probability: !ref <filter_augment>

# ################################## Method ##################################

ema_decay: !apply:cmt_plugin.choose [!ref <preset>, {full: 0.999, small: 0.99}]
ensemble_decay: 0.6
clip_threshold: 0.5
frame_threshold: 0.5
pseudo_label_median_frames: 7  # One odd length, or one for each class
doubt_margins: [0.3, 0.4]  # cmt_plus skips clips this near its threshold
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

chosen_method: !apply:cmt_plugin.choose
  - !ref <method>
  - cmt: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss
        labeler: !new:cmt_plugin.ConfidentPseudoLabeler
          clip_threshold: !ref <clip_threshold>
          frame_threshold: !ref <frame_threshold>
          median_frames: !ref <pseudo_label_median_frames>
      weight: !ref <consistency_weight>
    cmt_plus: !new:cmt_plugin.Method
      targets: !ref <averaged_teacher>
      consistency: !new:cmt_plugin.ConfidentConsistencyLoss
        labeler: !new:cmt_plugin.MatchedPseudoLabeler
          median_frames: !ref <pseudo_label_median_frames>
          doubt_margins: !ref <doubt_margins>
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
batch_sizes: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: [12, 12, 24], small: [8, 4, 16]}
min_steps_per_epoch: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: 10, small: 100}
clip_loss_on_strong: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: False, small: True}

# The ramps and the decay are shares of schedule_epochs. To stop sooner or go
# on longer without changing them, set number_of_epochs.
schedule_epochs: !apply:cmt_plugin.choose
  - !ref <preset>
  - full: 200
    small: !apply:cmt_plugin.choose [!ref <demo>, {True: 6, False: 20}]
number_of_epochs: !ref <schedule_epochs>
lr: !apply:cmt_plugin.choose [!ref <preset>, {full: 0.001, small: 0.003}]
lr_ramp: !apply:cmt_plugin.choose [!ref <preset>, {full: 0.25, small: 0.02}]
final_lr: !apply:cmt_plugin.choose [!ref <preset>, {full: 1.0, small: 0.1}]
consistency_ramp: !apply:cmt_plugin.choose
  - !ref <preset>
  - {full: 0.25, small: 0.4}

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

# ################################# Scoring ##################################

median_frames: 7  # One odd length, or one for each class
tune_postprocessing: True  # For the exported model, on validation data
eval_batch_size: 24

# ################################## Speed ###################################

num_workers: null  # By default half of the cores, up to 4
keep_freed_memory: True  # Have glibc reuse large blocks between steps
