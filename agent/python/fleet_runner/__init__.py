"""The Python side of fleet-agent, which carries these files inside it.

warm parent  ->  keeper  ->  runner  ->  a script's process, for each call
"""

from .bytecode import keep_bytecode
from .cache_links import let_caches_be_cleared

keep_bytecode()
let_caches_be_cleared()
