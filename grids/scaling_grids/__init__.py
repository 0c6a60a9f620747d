"""The bundled Parquet grids and the catalogue of public ones."""
