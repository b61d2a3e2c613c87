"""Plans. A plan says which samples each batch has.

The answer depends only on the seed, the epoch, the rank and the step. So any worker can make any batch, and a run can
resume at any step without going through the steps before it.

    planner.py      chooses the plan for a dataset
    plan.py         what all plans share, and the usual plan: one pass over the data in each epoch
    mix.py          batches in which each dataset has a fixed share
    by_width.py     batches of lines that have similar aspect ratios
    grouped.py      batches that follow from the sizes of the images
    shard_order.py  the order of a pass over shards, which is shuffled in windows; shard_planning.py sets it up
    samplers.py     the `sampler` section of a config
    user_order.py   the order that a user's sampler gives
    rest.py         the rest of an epoch that began on another number of ranks
    rest_of_pass.py the rest of a mix's pass over shards, which outlasts that epoch
    timetable.py    a plan and such a rest together, which is what a loader follows
    rare_characters.py  a built-in sampler that is written like a user's
"""
