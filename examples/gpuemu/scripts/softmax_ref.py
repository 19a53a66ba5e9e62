import numpy as np
import wire

logits = wire.read_inputs()["logits"]
wire.write_output(np.exp(logits) / np.exp(logits).sum(axis=-1, keepdims=True))
