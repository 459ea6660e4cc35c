"""The methods, one small file for each method or family. Importing this does not import torch."""

from fairpipe.methods.registry import all_methods, blocks, expand, method_named, train_block

__all__ = ["all_methods", "blocks", "expand", "method_named", "train_block"]
