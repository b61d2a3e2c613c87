# Text recognition from a label file and an LMDB, mixed inside every batch. It runs as it is, on generated words.
# For your own data, change the `example:` paths. To add a dataset, add an entry under `datasets`.

Global:
  epoch_num: 8
  seed: 1024                    # the batches follow from this, whatever num_workers is
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/rec_balanced
  checkpoints:                  # to resume: output/rec_balanced/latest
  pretrained_model:             # to start from other weights
  character_dict_path: example:words/dict.txt   # one character a line; this one is printable ASCII
  use_space_char: true
  max_text_length: 25           # a longer label is reported, and not used
  unknown_chars: strip          # or skip the sample, or error; all are reported

Architecture:
  model_type: rec
  algorithm: CompactCRNN
  channels: 16
  hidden_size: 64

Optimizer:
  name: Adam
  clip_norm_global: 5
  lr:
    name: Cosine
    learning_rate: 0.004
    warmup_epoch: 0.25

Metric:
  name: RecMetric
  main_indicator: acc           # chooses best_accuracy.pdparams

Train:
  dataset:
    name: BalancedDataSet
    # Without this, an epoch ends as soon as any dataset has been through once. A tiny dataset makes it very short.
    steps_per_epoch: 200
    datasets:
      - name: SimpleDataSet
        batch_ratio: 0.7        # its share of every batch
        data_dir: example:words
        label_file_list:
          - example:words/train.txt
      - name: LMDBDataSet
        batch_ratio: 0.3
        data_dir: example:words_lmdb   # one LMDB, or a folder of them
    transforms:                 # for each dataset that has none of its own
      - DecodeImage:
          img_mode: BGR
      - RecAug:
      - CTCLabelEncode:
      - RecResizeImg:
          image_shape: [3, 32, 128]   # the model reads at most one character in 4 pixels
      - KeepKeys:
          keep_keys: [image, label, length]
  loader:
    batch_size_per_card: 32
    shuffle: true
    num_workers: 1              # enough for this model on a CPU; give a GPU more

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: example:words
    label_file_list:
      - example:words/val.txt   # words that training never sees
    transforms:
      - DecodeImage:
          img_mode: BGR
      - CTCLabelEncode:
      - RecResizeImg:
          image_shape: [3, 32, 128]
      - KeepKeys:
          keep_keys: [image, label, length]
  loader:
    batch_size_per_card: 64
    num_workers: 1
