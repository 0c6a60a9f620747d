"""From a study file to cells, and through the cache and the workers to scores."""
