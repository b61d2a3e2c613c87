"""Arrays whose steps are still pending. They are computed once, when their pixels are needed."""
