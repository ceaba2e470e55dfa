"""Networks, classifiers and the saved model."""
