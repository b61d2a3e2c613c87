"""Starting a worker's process, and tying its life to its parent's. Each way to do that gives a `Child`."""
