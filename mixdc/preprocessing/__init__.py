"""From a DataFrame to arrays and back: column kinds, encoders, the schema and data checks."""
