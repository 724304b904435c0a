"""Figure and panel builders that the report sections share."""
