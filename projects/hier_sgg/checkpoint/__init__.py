"""The model file, its migrations, and the models that come with the package."""
