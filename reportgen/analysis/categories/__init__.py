"""The probabilities of the categories of a response, and the accuracy of classification."""
