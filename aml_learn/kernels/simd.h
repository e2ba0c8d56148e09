/* What Cython cannot express: a vector of floats as wide as the target allows, and its operations.
   No result may depend on that width, so that every CPU learns the same model. */
#include <stdint.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANE_COUNT 16
#elif defined(__AVX2__)
#define LANE_COUNT 8
#else
#define LANE_COUNT 4
#endif

typedef float float_vector __attribute__((vector_size(4 * LANE_COUNT), aligned(4), may_alias));
typedef int32_t int_vector __attribute__((vector_size(4 * LANE_COUNT)));
#define ZERO_VECTOR ((float_vector){0})
#define prefetch_address __builtin_prefetch
#define count_trailing_zeros __builtin_ctzll

/* Returns LANE_COUNT consecutive bytes, converted to floats. */
static inline float_vector load_bytes(const uint8_t *bytes) {
#if LANE_COUNT == 16
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes)));
#elif LANE_COUNT == 8
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes)));
#else
    return (float_vector){bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

/* Returns `value`, with zero in the lanes where its sign is the opposite of that of `sign`. */
static inline float_vector mask_by_sign(float_vector value, float_vector sign) {
    return (float_vector)((int_vector)value & (value * sign >= 0));
}

/* Returns the larger value in each lane. */
static inline float_vector compute_maximum(float_vector left, float_vector right) {
    int_vector is_left = left > right;
    return (float_vector)(((int_vector)left & is_left) | ((int_vector)right & ~is_left));
}

/* Returns `selected` in the lanes where `mask` is positive, and `other` in the rest. */
static inline float_vector select_lanes(
    float_vector mask, float_vector selected, float_vector other
) {
    int_vector is_set = mask > 0;
    return (float_vector)(((int_vector)selected & is_set) | ((int_vector)other & ~is_set));
}

/* Returns 1 in the lane with the index `lane`, if there is one, and 0 in the others. */
static inline float_vector make_one_hot(int32_t lane) {
    static const int32_t lane_indices[16] __attribute__((aligned(64))) = {
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int_vector is_selected = *(const int_vector *)lane_indices == lane;
    return (float_vector)((int_vector)(ZERO_VECTOR + 1) & is_selected);
}

#define MIN_EXPONENT (-30)
#define LOG2_OF_E 1.44269504f
/* Adding 1.5 * 2^23 rounds a small float to an integer, and leaves that in the lowest bits. */
#define ROUNDING_OFFSET 12582912
#define ROUNDING_OFFSET_BITS 0x4B400000
#define MANTISSA_BITS 23

/* Returns x * log2(e), after clipping x to the range from MIN_EXPONENT to 0. */
static inline float_vector convert_to_base_two(float_vector x) {
    float_vector bounded_below = compute_maximum(x, ZERO_VECTOR + MIN_EXPONENT);
    return -compute_maximum(-bounded_below, ZERO_VECTOR) * LOG2_OF_E;
}

/* Returns `mantissa` times 2^n, where `rounded` is n + ROUNDING_OFFSET. */
static inline float_vector add_to_exponent(float_vector mantissa, float_vector rounded) {
    int_vector exponent = (int_vector)rounded - ROUNDING_OFFSET_BITS;
    return (float_vector)((int_vector)mantissa + exponent * (1 << MANTISSA_BITS));
}

/* Returns exp(x) within 0.001%, after clipping x to the range from MIN_EXPONENT to 0. */
static inline float_vector approximate_exp(float_vector x) {
    float_vector log2_result = convert_to_base_two(x), rounded = log2_result + ROUNDING_OFFSET;
    float_vector f = log2_result - (rounded - ROUNDING_OFFSET);
    /* A polynomial for 2^f, where f is between -0.5 and 0.5. */
    float_vector mantissa = (1 + f * 0.693124193f)
        + f * f * (0.240240986f + f * (0.0559064247f + f * 0.00958285304f));
    return add_to_exponent(mantissa, rounded);
}

/* Returns the same as approximate_exp, to about the precision of a float. */
static inline float_vector compute_exp(float_vector x) {
    float_vector log2_result = convert_to_base_two(x), rounded = log2_result + ROUNDING_OFFSET;
    float_vector f = log2_result - (rounded - ROUNDING_OFFSET), square = f * f;
    /* The Taylor polynomial of 2^f. */
    float_vector tail = (0.00961812911f + f * 0.00133335581f) + square * 0.000154035304f;
    float_vector mantissa = (1 + f * 0.693147181f)
        + square * ((0.240226507f + f * 0.0555041087f) + square * tail);
    return add_to_exponent(mantissa, rounded);
}

/* About the cube root of 2 and 1.5 times that, chosen so that the smoothstep ends at exactly 1. */
#define RAMP_LENGTH 1.25992095f
#define SMOOTHSTEP_ROOT 1.88988161f

/* Returns a smoothstep from 0 at x <= 0 to 1 at x >= RAMP_LENGTH. That length saves a step. */
static inline float_vector compute_smoothstep(float_vector x) {
#if LANE_COUNT == 16
    x = _mm512_min_ps(_mm512_max_ps(x, ZERO_VECTOR), ZERO_VECTOR + RAMP_LENGTH);
#elif LANE_COUNT == 8
    x = _mm256_min_ps(_mm256_max_ps(x, ZERO_VECTOR), ZERO_VECTOR + RAMP_LENGTH);
#else
    x = -compute_maximum(-compute_maximum(x, ZERO_VECTOR), ZERO_VECTOR - RAMP_LENGTH);
#endif
    return x * x * (SMOOTHSTEP_ROOT - x);
}

/* Returns the sum of the 32 floats of `block`, which it overwrites, by repeated halving. */
static inline float sum_block(float_vector *block) {
    for (int half = 16 / LANE_COUNT; half; half /= 2)
        for (int v = 0; v < half; v++) block[v] += block[v + half];
#if LANE_COUNT == 16
    __m256 eight = _mm512_castps512_ps256(*block) + _mm512_extractf32x8_ps(*block, 1);
#elif LANE_COUNT == 8
    __m256 eight = *block;
#endif
#if LANE_COUNT > 4
    __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
#else
    float_vector four = *block;
#endif
    return (four[0] + four[2]) + (four[1] + four[3]);
}
