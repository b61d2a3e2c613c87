# Text detection. It runs as it is, on generated pages. For your own data, change the `example:` paths.
# Each line of a label file is: image path, tab, [{"transcription": "text", "points": [[x, y], ...]}, ...]
# The text ### marks a polygon to ignore, and [] a page without text.

Global:
  epoch_num: 12
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/det_db
  checkpoints:                  # to resume: output/det_db/latest

Architecture:
  model_type: det
  algorithm: CompactDB
  channels: 16

Loss:
  name: DBLoss
  alpha: 5
  beta: 10
  ohem_ratio: 3

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.005
    warmup_epoch: 0.25

PostProcess:
  name: DBPostProcess
  thresh: 0.3
  box_thresh: 0.6
  unclip_ratio: 1.7

Metric:
  name: DetMetric
  main_indicator: hmean

Train:
  dataset:
    name: SimpleDataSet
    data_dir: example:pages
    label_file_list:
      - example:pages/train.txt
    transforms:
      - DecodeImage:
          img_mode: BGR
      - DetLabelEncode:
      - CopyPaste:
      - IaaAugment:             # these and the crop resample the pixels once, together
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {rotate: [-10, 10]}}
            - {type: Resize, args: {size: [0.8, 1.6]}}
      - RandomCrop:
          size: [192, 192]      # small, for a CPU; 640 is usual on real pages
          max_tries: 50
          min_crop_side_ratio: 0.5
      - MakeBorderMap:
      - MakeShrinkMap:
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - KeepKeys:
          keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]
  loader:
    batch_size_per_card: 8
    shuffle: true
    num_workers: 1

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: example:pages
    label_file_list:
      - example:pages/val.txt
    transforms:
      - DecodeImage:
          img_mode: BGR
      - DetLabelEncode:
      - DetResizeForTest:
          limit_side_len: 960
          limit_type: max
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - KeepKeys:
          keep_keys: [image, shape, polys, ignore_tags]
  loader:
    batch_size_per_card: 4      # any size gives the same score: a batch holds pages of one shape
    num_workers: 1
