# Handwritten formulas in CROHME's layout. It runs as it is, on generated formulas.
# For CROHME, set both `data_dir`s to its zip or folder, the splits (train, 2014, ...), and its dictionary.

Global:
  epoch_num: 10
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/formula_zip
  checkpoints:                  # to resume: output/formula_zip/latest
  character_dict_path: example:formulas/dictionary.txt   # one token a line

Architecture:
  model_type: formula
  algorithm: CompactFormula

Optimizer:
  name: Adam
  clip_norm_global: 5
  lr:
    name: Cosine
    learning_rate: 0.003
    warmup_epoch: 0.25

Train:
  dataset:
    name: FormulaDataSet
    data_dir: example:formulas/data.zip   # read in place
    split: train                          # train/caption.txt, beside the images
    # These give CAN's batch: images, image mask, labels, label mask.
    # For BTTR's and CoMER's, use BTTRLabelEncode, keep_keys: [name, image, label] and collate_fn: BTTRCollator.
    transforms: &transforms
      - DecodeImage:
          img_mode: L
      - NormalizeImage: {mean: [0], std: [1], order: hwc}   # to [0, 1]
      - ToCHWImage:
      - CANLabelEncode:
      - KeepKeys:
          keep_keys: [image, label]
  sampler:
    name: PixelBudgetSampler
    max_pixels: 350000          # the largest image's area times the count; a larger image is left out, and reported
    max_tokens: 200             # likewise a longer label
  loader:
    batch_size_per_card: 16     # at most
    collate_fn: DyMaskCollator
    num_workers: 1

Eval:
  dataset:
    name: FormulaDataSet
    data_dir: example:formulas/data.zip
    split: test
    transforms: *transforms
  sampler:
    name: PixelBudgetSampler    # here it keeps every sample
    max_pixels: 350000
  loader:
    batch_size_per_card: 32
    collate_fn: DyMaskCollator
    num_workers: 1
