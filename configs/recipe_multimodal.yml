# Recipes with photos, in Recipe1M's layout. It runs as it is, on generated recipes.
# For Recipe1M, change both `data_dir`s, and set `image_dir` if the photos are elsewhere.

Global:
  epoch_num: 10
  seed: 1024
  use_gpu: true                 # if Paddle has one
  save_model_dir: output/recipe_multimodal
  checkpoints:                  # to resume: output/recipe_multimodal/latest
  # The ingredients' names are gathered from the training part if this file is absent.
  character_dict_path: output/recipe_multimodal/vocabulary.json
  build_dict: true

Architecture:
  model_type: retrieval
  algorithm: CompactRecipe

Optimizer:
  name: Adam
  clip_norm_global: 5
  lr:
    name: Cosine
    learning_rate: 0.005
    warmup_epoch: 0.25

Train:
  dataset:
    name: RecipeDataSet
    data_dir: example:recipes
    part: train                 # train_lmdb, train_ids.pkl, train_split.pkl, and photos under train/
    transforms:
      - DecodeImage:
          img_mode: RGB
      - ResizePhoto: {short_side: 256, size: [224, 224], random_crop: true}
      - SmallCopy: {size: [128, 128]}
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - RecipeEncode:
      - KeepKeys:
          keep_keys: [image, small_image, instructions, instruction_count, ingredients, ingredient_count, label,
                      class, multi_hot, id]
  loader:
    batch_size_per_card: 32
    collate_fn: RecipeCollator  # one list, longest caption first; RecipeGroupsCollator gives two
    num_workers: 1

Eval:
  dataset:
    name: RecipeDataSet
    data_dir: example:recipes
    part: val
    transforms:
      - DecodeImage:
          img_mode: RGB
      - ResizePhoto: {short_side: 256, size: [224, 224]}
      - SmallCopy: {size: [128, 128]}
      - NormalizeImage:
          order: hwc
      - ToCHWImage:
      - RecipeEncode:
      - KeepKeys:
          keep_keys: [image, small_image, instructions, instruction_count, ingredients, ingredient_count, label,
                      class, multi_hot, id]
  loader:
    batch_size_per_card: 32
    collate_fn: RecipeCollator
    num_workers: 1
