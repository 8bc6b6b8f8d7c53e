"""Population-based training as in DexPBT (Petrenko et al., 2023), with all learners in one process."""
