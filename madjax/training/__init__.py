"""The one trainer: packing, the jitted step, the loop and its checkpoints."""
