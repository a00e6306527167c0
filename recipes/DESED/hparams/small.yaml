# The preset small, for minutes on a CPU. It holds what differs from cmt.yaml.
preset: small

n_fft: 1024
hop_length: 1024
n_mels: 64

width: small
time_pooling: [1, 1, 1]
frequency_pooling: [4, 2, 2]
rnn_layers: 1
dropout: 0.25
build_network:
  # On a CPU, torch has a fused kernel for the LSTM and none for the GRU.
  rnn_class: !name:torch.nn.LSTM
  initial_probability: 0.1
# With an encoder, the small crnn goes without its CNN.
fuse_cnn: !applyref:operator.ne [!ref <network>, crnn]

mixup: 0.0
filter_augment: 1.0
time_shift: 78

ema_decay: 0.99
batch_sizes: [8, 4, 16]
min_steps_per_epoch: 100
clip_loss_on_strong: True
schedule_epochs: !applyref:cmt_plugin.choose [!ref <demo>, {True: 6, False: 20}]
lr: 0.003
lr_ramp: 0.02
final_lr: 0.1
consistency_ramp: 0.4
