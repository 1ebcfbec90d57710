"""What users pass, with its containers, units and missing values, becomes a described array."""
