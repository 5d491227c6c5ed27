"""Pretrained encoders in Flax, which load the official safetensors."""
