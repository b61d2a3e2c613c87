"""Shards in object storage: the speed of reading them, and what the plan for them achieves."""
