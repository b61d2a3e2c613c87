# From an image to its code. It runs as it is, on generated drawings.
# For your own data, change both `data_dir`s. A sample is a folder, at any depth, with image.jpg and code.txt.

Global:
  epoch_num: 5
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/image_to_code
  checkpoints:                  # to resume: output/image_to_code/latest
  # The vocabulary is built from the training code if this file is absent: pad 0, start 1, end 2, unknown 3.
  character_dict_path: output/image_to_code/vocabulary.json
  build_dict: true
  min_count: 2                  # a rarer token is unknown

Architecture:
  model_type: code
  algorithm: CompactCoder

Optimizer:
  name: Adam
  clip_norm_global: 5
  lr:
    name: Cosine
    learning_rate: 0.003
    warmup_epoch: 0.25

Train:
  dataset:
    name: ImageCodeDataSet
    data_dir: example:drawings
    validation_split: 0.2       # Eval has this part, and Train the rest
    split_seed: 42
    transforms:
      - DecodeImage:
          img_mode: RGB
      - ResizePhoto:
          size: [64, 64]        # small, for a CPU
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - CodeLabelEncode:
      - KeepKeys:
          keep_keys: [image, label]
  loader:
    batch_size_per_card: 16
    collate_fn: SequenceCollator   # longest first: images, padded targets, lengths
    num_workers: 1

Eval:
  dataset:
    name: ImageCodeDataSet
    data_dir: example:drawings
    validation_split: 0.2       # Eval has this part, and Train the rest
    split_seed: 42
    transforms:
      - DecodeImage:
          img_mode: RGB
      - ResizePhoto:
          size: [64, 64]        # small, for a CPU
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - CodeLabelEncode:
      - KeepKeys:
          keep_keys: [image, label]
  loader:
    batch_size_per_card: 64
    collate_fn: SequenceCollator   # longest first: images, padded targets, lengths
    num_workers: 1
