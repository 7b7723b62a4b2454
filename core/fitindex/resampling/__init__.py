"""The bootstrap and validation: any index, recomputed on resampled rows."""
