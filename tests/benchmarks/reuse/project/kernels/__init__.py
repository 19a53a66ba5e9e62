"""Like most kernel packages, it imports all of its kernels at once."""

from . import activations, registry, tuning
from .attention import attend
from .losses import cross_entropy, huber, kl_divergence
from .norms import LayerNorm, RmsNorm
from .quantise import dequantise, nearest_level, quantise
from .rotary import rotate

__all__ = ["LayerNorm", "RmsNorm", "activations", "attend", "cross_entropy", "dequantise", "huber", "kl_divergence"]
__all__ += ["nearest_level", "quantise", "registry", "rotate", "tuning"]

tuning.SETTINGS["mask_value"] = -1e30
