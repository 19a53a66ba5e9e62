"""The Python side of fleet-agent, which carries these files inside it.

warm parent  ->  keeper  ->  runner  ->  a script's process, for each call
"""

from .bytecode import keep_bytecode

keep_bytecode()
