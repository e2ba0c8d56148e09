/* Which instruction sets this CPU and its operating system support. The build asks too.
   `__builtin_cpu_supports` is not used, since clang-cl does not link the library behind it. */
#ifdef __x86_64__
#include <stdint.h>

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} Registers;

enum {
    MAX_LEAF = 0,
    BASIC_LEAF = 1,
    EXTENDED_LEAF = 7,
    /* In ECX of BASIC_LEAF. */
    POPCNT = 1 << 23,
    OSXSAVE = 1 << 27,
    AVX = 1 << 28,
    /* In EBX of EXTENDED_LEAF. */
    BMI1 = 1 << 3,
    AVX2 = 1 << 5,
    BMI2 = 1 << 8,
    AVX512F = 1 << 16,
    AVX512DQ = 1 << 17,
    AVX512BW = 1 << 30,
    /* In ECX of EXTENDED_LEAF. */
    AVX512VPOPCNTDQ = 1 << 14,
    /* In XCR0, which lists the registers that the operating system saves. */
    YMM_STATE = 0x06,
    ZMM_STATE = 0xE0,
};
/* In EBX of EXTENDED_LEAF, and too large for an enum. */
#define AVX512VL (1U << 31)

static inline Registers read_cpuid(uint32_t leaf) {
    Registers out;
    __asm__("cpuid"
            : "=a"(out.eax), "=b"(out.ebx), "=c"(out.ecx), "=d"(out.edx)
            : "a"(leaf), "c"(0));
    return out;
}

/* This is an illegal instruction without OSXSAVE, so it is volatile to stay behind that check. */
static inline uint32_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static inline int has_bits(uint32_t value, uint32_t bits) {
    return (value & bits) == bits;
}

static inline int cpu_has_avx2(void) {
    return read_cpuid(MAX_LEAF).eax >= EXTENDED_LEAF &&
           has_bits(read_cpuid(BASIC_LEAF).ecx, POPCNT | OSXSAVE | AVX) &&
           has_bits(read_xcr0(), YMM_STATE) &&
           has_bits(read_cpuid(EXTENDED_LEAF).ebx, BMI1 | AVX2 | BMI2);
}

static inline int cpu_has_avx512(void) {
    return cpu_has_avx2() && has_bits(read_xcr0(), ZMM_STATE) &&
           has_bits(read_cpuid(EXTENDED_LEAF).ebx, AVX512F | AVX512DQ | AVX512BW | AVX512VL) &&
           has_bits(read_cpuid(EXTENDED_LEAF).ecx, AVX512VPOPCNTDQ);
}
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif
