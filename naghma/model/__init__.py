"""The saved model, and the migrations from its earlier formats."""
