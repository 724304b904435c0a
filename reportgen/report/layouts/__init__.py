"""The short layouts, `paper` and `brief`, and the parts that they are assembled from."""
