"""The tools of compiled code. Only this folder imports Numba or llvmlite."""
