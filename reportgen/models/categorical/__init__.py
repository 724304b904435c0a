"""What the models of a response with several categories share."""
