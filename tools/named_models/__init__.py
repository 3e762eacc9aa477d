"""The data that `tools/make_models.py` trains the named models on."""
