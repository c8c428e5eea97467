"""JIT decorators, the SIMD vector type and its mathematical functions."""
