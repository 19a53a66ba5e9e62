"""How often the judge is wrong with no tolerance given: on sound ops, and on mutants of them."""
