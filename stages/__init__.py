"""What dvc.yaml and the Makefile run in a checkout, as `python -m stages COMMAND`."""
