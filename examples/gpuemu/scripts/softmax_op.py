import numpy as np
import wire

logits = wire.read_inputs()["logits"]
weights = np.exp(logits.astype(np.float32) - logits.max(axis=-1, keepdims=True))
wire.write_output((weights / weights.sum(axis=-1, keepdims=True)).astype(logits.dtype))
