/* Intrinsics for the kernels: the widest SIMD vector of the target, and bit counts. The kernels are
   compiled once for each instruction set. `long` is avoided, since it has 32 bits on Windows. */
#include <stdint.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512VPOPCNTDQ__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif

typedef unsigned long long word_t;
typedef word_t vector_t __attribute__((vector_size(8 * LANES), aligned(8)));
#define ZERO ((vector_t){0})

/* Return the number of set bits in each lane. */
static inline vector_t count_lane_bits(vector_t v) {
#if LANES == 8
    return (vector_t)_mm512_popcnt_epi64((__m512i)v);
#elif LANES == 4
    const __m256i table = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i low = _mm256_shuffle_epi8(table, (__m256i)(v & 0x0F0F0F0F0F0F0F0F));
    __m256i high = _mm256_shuffle_epi8(table, (__m256i)(v >> 4 & 0x0F0F0F0F0F0F0F0F));
    return (vector_t)_mm256_sad_epu8(_mm256_add_epi8(low, high), (__m256i)ZERO);
#else
    v -= v >> 1 & 0x5555555555555555;
    v = (v & 0x3333333333333333) + (v >> 2 & 0x3333333333333333);
    v = (v + (v >> 4)) & 0x0F0F0F0F0F0F0F0F;
    v += v >> 8;
    v += v >> 16;
    return (v + (v >> 32)) & 0x7F;
#endif
}

static inline int64_t sum_lanes(vector_t v) {
#if LANES == 8
    return _mm512_reduce_add_epi64((__m512i)v);
#elif LANES == 4
    return v[0] + v[1] + v[2] + v[3];
#else
    return v[0] + v[1];
#endif
}

/* Return one bit for each lane that is not zero. */
static inline unsigned find_nonzero_lanes(vector_t v) {
#if LANES == 8
    return _mm512_test_epi64_mask((__m512i)v, (__m512i)v);
#elif LANES == 4
    return _mm256_movemask_pd((__m256d)(v == 0)) ^ 15;
#else
    return (v[0] != 0) | (v[1] != 0) << 1;
#endif
}

/* For each w below `block_count`, write to out + w * stride the block that has word w of `count`
   input blocks, which are 64 blocks apart. If `is_streamed`, the stores may bypass the cache, and
   `finish_stores` must follow. */
static inline void gather_words(
    const word_t *in, intptr_t count, word_t *out, intptr_t stride, intptr_t block_count,
    int is_streamed) {
#if LANES == 8
    if (count * block_count > 8) {
        __m512i a[8], b[8];
        for (int t = 0; t < 8; t++)
            a[t] = _mm512_maskz_loadu_epi64(t < count ? 255 : 0, in + 512 * t);
        for (int t = 0; t < 8; t += 2) {
            b[t] = _mm512_unpacklo_epi64(a[t], a[t + 1]);
            b[t + 1] = _mm512_unpackhi_epi64(a[t], a[t + 1]);
        }
        for (int i = 0; i < 4; i++) {
            int t = i + (i & 2);
            a[t] = _mm512_shuffle_i64x2(b[t], b[t + 2], 0x88);
            a[t + 2] = _mm512_shuffle_i64x2(b[t], b[t + 2], 0xDD);
        }
        for (int t = 0; t < 4; t++) {
            b[t] = _mm512_shuffle_i64x2(a[t], a[t + 4], 0x88);
            b[t + 4] = _mm512_shuffle_i64x2(a[t], a[t + 4], 0xDD);
        }
        for (int w = 0; w < 8; w++) {
            if (w >= block_count) break;
            if (is_streamed) _mm512_stream_si512((void *)(out + w * stride), b[w]);
            else _mm512_storeu_si512(out + w * stride, b[w]);
        }
        return;
    }
#elif LANES == 4
    if (count * block_count > 8) {
        for (intptr_t first = 0; first < block_count; first += 4)
            for (int half = 0; half < 8; half += 4) {
                __m256i a[4], b[4];
                for (int t = 0; t < 4; t++) {
                    const vector_t *source = (const vector_t *)(in + 512 * (half + t) + first);
                    a[t] = (__m256i)(half + t < count ? *source : ZERO);
                }
                for (int t = 0; t < 4; t += 2) {
                    b[t] = _mm256_unpacklo_epi64(a[t], a[t + 1]);
                    b[t + 1] = _mm256_unpackhi_epi64(a[t], a[t + 1]);
                }
                for (int t = 0; t < 2; t++) {
                    a[t] = _mm256_permute2x128_si256(b[t], b[t + 2], 0x20);
                    a[t + 2] = _mm256_permute2x128_si256(b[t], b[t + 2], 0x31);
                }
                for (int w = 0; w < 4; w++)
                    if (first + w < block_count)
                        *(vector_t *)(out + (first + w) * stride + half) = (vector_t)a[w];
            }
        return;
    }
#endif
    for (intptr_t w = 0; w < block_count; w++) {
        for (int v = 0; v < 8 / LANES; v++) ((vector_t *)(out + w * stride))[v] = ZERO;
        for (intptr_t t = 0; t < count; t++) {
            out[w * stride + t] = in[512 * t + w];
            __asm__(""); /* Prevents vectorizing this short loop. */
        }
    }
}

/* Store a block of the words `first` and `second`, and then zeros. */
static inline void store_short_block(word_t *out, word_t first, word_t second) {
    ((vector_t *)out)[0] = (vector_t){first, second};
    for (int v = 1; v < 8 / LANES; v++) ((vector_t *)out)[v] = ZERO;
}

/* Order the streamed stores before any later store. */
static inline void finish_stores(void) {
#if LANES == 8
    _mm_sfence();
#endif
}

/* Return the word whose bit i is bit `bit` of values[i], for 64 values. */
static inline word_t extract_column(const int32_t *values, int bit) {
    word_t column = 0;
    for (int half = 0; half < 2; half++, values += 32) {
#ifdef __AVX2__
        __m256i v[4], shift = _mm256_set1_epi32(31 - bit);
        for (int i = 0; i < 4; i++)
            v[i] = _mm256_sllv_epi32(_mm256_loadu_si256((const __m256i *)values + i), shift);
        /* Saturation keeps each sign, and the permutation undoes the interleaving of the lanes. */
        v[0] = _mm256_packs_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
        v[0] = _mm256_permutevar8x32_epi32(v[0], _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        uint32_t bits = _mm256_movemask_epi8(v[0]);
#else
        uint32_t bits = 0;
        for (int i = 0; i < 32; i++) bits |= ((uint32_t)values[i] >> bit & 1) << i;
#endif
        column |= (word_t)bits << 32 * half;
    }
    return column;
}

/* Return `condition`, which is 0 or 1. The empty statement prevents vectorizing a short sum. */
static inline int64_t count_if(int64_t condition) {
    __asm__("" : "+r"(condition));
    return condition;
}

#define prefetch __builtin_prefetch
#define find_lowest_bit __builtin_ctzll
#define find_highest_bit(w) (63 - __builtin_clzll(w))

/* The empty statement prevents vectorizing a few counts, which would raise their latency. */
static inline int64_t popcount(word_t w) {
    __asm__("" : "+r"(w));
    return __builtin_popcountll(w);
}

/* Return the index of the set bit of `w` that has this `rank`. */
static inline int select_in_word(word_t w, int rank) {
#ifdef __BMI2__
    return find_lowest_bit(_pdep_u64(1ULL << rank, w));
#else
    while (rank--) w &= w - 1;
    return find_lowest_bit(w);
#endif
}

/* Return the high 64 bits of the 128-bit product a * b. */
static inline word_t multiply_high(word_t a, word_t b) {
    return (unsigned __int128)a * b >> 64;
}
