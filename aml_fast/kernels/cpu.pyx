# Detection of the instruction sets that the other kernels are built for.

cdef extern from "cpu.h":
    bint cpu_has_avx2()
    bint cpu_has_avx512()


def list_supported_variants():
    """Return the names of the builds that this CPU can run, from the slowest to the fastest."""
    support = {"baseline": True, "avx2": cpu_has_avx2(), "avx512": cpu_has_avx512()}
    return [variant for variant, is_supported in support.items() if is_supported]
