"""Workers, shared memory, signals and the DataLoader. Only `dataloader` and `tensors` import Paddle."""
