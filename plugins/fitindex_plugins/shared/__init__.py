"""Work that several plugins have in common, done once a model through `bundle.shared`."""
