"""Table and cell builders that the report sections share."""
