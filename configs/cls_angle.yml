# Is a line upright, or upside down? It runs as it is, on generated words.
# For your own data, change the `example:` paths. Each line of a label file is: image path, tab, 0 or 180.

Global:
  epoch_num: 24
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/cls_angle
  checkpoints:                  # to resume: output/cls_angle/latest
  label_list: ["0", "180"]

Architecture:
  model_type: cls
  algorithm: CompactCls

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.003

Train:
  dataset:
    name: SimpleDataSet
    data_dir: example:turned_words
    label_file_list:
      - example:turned_words/train.txt
    transforms:
      - DecodeImage:
          img_mode: BGR
      - ClsLabelEncode:
      - BaseDataAugmentation:
      - RandAugment:
      - ClsResizeImg:
          image_shape: [3, 32, 128]
      - KeepKeys:
          keep_keys: [image, label]
  loader:
    batch_size_per_card: 32
    shuffle: true
    num_workers: 1

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: example:turned_words
    label_file_list:
      - example:turned_words/val.txt
    transforms:
      - DecodeImage:
          img_mode: BGR
      - ClsLabelEncode:
      - ClsResizeImg:
          image_shape: [3, 32, 128]
      - KeepKeys:
          keep_keys: [image, label]
  loader:
    batch_size_per_card: 64
    num_workers: 1
