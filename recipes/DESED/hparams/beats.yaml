# The DCASE 2023 task 4 baseline with frozen BEATs. Its README gives PSDS1 0.500
# and PSDS2 0.762 on dev-test; we have run this only with random weights. It
# differs as baseline.yaml does, and we standardise and project the embeddings,
# align them by time, and mix them up with the features.
method: mean_teacher
encoder: beats
encoder_source: BEATs_iter3_plus_AS2M.pt  # Microsoft's file; give its path
batch_sizes: [24, 24, 48]
