"""What the caller gives: models, tables and outcomes, and the rows that can be used."""
