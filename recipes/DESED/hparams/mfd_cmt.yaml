# MFD with Confident Mean Teacher (Xiao et al., 2023). Its abstract gives PSDS1
# 0.470 and PSDS2 0.692 on dev-test; we have not run this on DESED. The network
# is our reading of that abstract, with 11 M parameters where a third party lists
# 33 M. We do not know the paper's filter lengths, consistency weight or
# augmentation, so the weight is cmt.yaml's and the rest is fdy.yaml's.
method: cmt
network: mfd
he_init: True
scale_bands: True
weak_loss_weight: 0.5

mixup: 1.0
filter_augment: 1.0
time_shift: 39
time_mask: 31
mask_strong_only: True

# For DESED's classes, in alphabetical order. The demo has other ones.
median_frames: !applyref:cmt_plugin.choose
  [!ref <demo>, {True: 7, False: [5, 11, 5, 5, 5, 67, 61, 49, 5, 17]}]
pseudo_label_median_frames: !applyref:cmt_plugin.choose
  [!ref <demo>, {True: 7, False: [5, 11, 5, 5, 5, 67, 61, 49, 5, 17]}]
