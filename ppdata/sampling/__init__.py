"""Plans: pure functions from (epoch, step) to the samples of a batch. Each costs only as much as that batch."""
