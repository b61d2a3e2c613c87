# Handwritten words for CTC. It runs as it is, on generated words.
# For your own data, change the `example:` paths in both sections. IAM's words.txt can stand in for the CSV.

Global:
  epoch_num: 8
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/handwriting_ctc
  checkpoints:                  # to resume: output/handwriting_ctc/latest
  # The alphabet is built from the training labels if this file is absent: sorted, from 1, with 0 as the blank.
  character_dict_path: output/handwriting_ctc/alphabet.txt
  build_dict: true
  max_text_length: 32

Architecture:
  model_type: rec
  algorithm: CompactCRNN

Optimizer:
  name: Adam
  clip_norm_global: 5
  lr:
    name: Cosine
    learning_rate: 0.004
    warmup_epoch: 0.25

Train:
  dataset:
    name: HandwritingDataSet
    data_dir: example:handwriting/words
    label_file_list:
      - example:handwriting/words.csv
    path_column: path
    text_column: text
    validation_split: 0.2       # Eval has this part, and Train the rest
    split_seed: 42
    transforms:
      - DecodeImage:
          img_mode: L
      - CTCLabelEncode:
      - RecResizeImg:
          image_shape: [1, 32, 128]
      - KeepKeys:
          keep_keys: [image, label, length]
  loader:
    batch_size_per_card: 32
    collate_fn: CTCCollator     # images, all targets in one vector, lengths
    num_workers: 1

Eval:
  dataset:
    name: HandwritingDataSet
    data_dir: example:handwriting/words
    label_file_list:
      - example:handwriting/words.csv
    path_column: path
    text_column: text
    validation_split: 0.2       # Eval has this part, and Train the rest
    split_seed: 42
    transforms:
      - DecodeImage:
          img_mode: L
      - CTCLabelEncode:
      - RecResizeImg:
          image_shape: [1, 32, 128]
      - KeepKeys:
          keep_keys: [image, label, length]
  loader:
    batch_size_per_card: 64
    collate_fn: CTCCollator     # images, all targets in one vector, lengths
    num_workers: 1
