"""Each index as a plain function of outcomes and predictions. `fitindex.metrics` offers them."""
