"""The typed params and the pipeline's steps."""
