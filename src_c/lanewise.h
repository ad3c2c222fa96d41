/* Arithmetic on every lane of a pack, in either precision. The first operand is a pack; the others may be scalars. */

#if WIDTH == 1
#define BLEND(type, mask, where, a, b) ((where) ? (a) : (b))
#else
#define BLEND(type, mask, where, a, b) (type)(((where) & (mask)(a)) | (~(where) & (mask)(b)))
#endif

#if WIDTH > 1 && defined(__SSE2__)
#include <immintrin.h>
#if WIDTH == 8
#define X86(name) _mm512_##name
#elif WIDTH == 4
#define X86(name) _mm256_##name
#else
#define X86(name) _mm_##name
#endif
#define LEAST(kind, a, b) X86(min_##kind)(a, b)
#define MOST(kind, a, b) X86(max_##kind)(a, b)
#define ROOT(kind, real, a) a = X86(sqrt_##kind)(a)
#else
#define LEAST(kind, a, b) pick_##kind(a < b, a, b)
#define MOST(kind, a, b) pick_##kind(a > b, a, b)
#define ROOT(kind, real, a) \
    SIMD for (size_t l = 0; l < sizeof a / sizeof(real); l++) ((real *)&a)[l] = (real)sqrt(((real *)&a)[l])
#endif

#define DEFINE_LANEWISE(kind, type, mask, real)                                                             \
    static inline type pick_##kind(mask where, type a, type b) { return BLEND(type, mask, where, a, b); }   \
    static inline type least_##kind(type a, type b) { return LEAST(kind, a, b); }                           \
    static inline type most_##kind(type a, type b) { return MOST(kind, a, b); }                             \
    static inline type within_##kind(type a, type b, type c) { return least_##kind(most_##kind(a, b), c); } \
    static inline type size_##kind(type a) { return most_##kind(a, -a); }                                   \
    static inline type root_##kind(type a) { ROOT(kind, real, a); return a; }                               \
    static inline int any_##kind(mask where) {                                                              \
        uint32_t words[sizeof where / 4], found = 0;                                                        \
        memcpy(words, &where, sizeof where);                                                                \
        for (size_t l = 0; l < sizeof where / 4; l++) found |= words[l];                                    \
        return found != 0;                                                                                  \
    }

DEFINE_LANEWISE(pd, pack, lanes, double)
DEFINE_LANEWISE(ps, single_pack, single_lanes, float)

static const single_pack single_zero;

/* Millions of products of two such values still have a finite sum. */
#define MOST_SINGLE 1e15f

#define FOR(a, name) _Generic((a), pack: name##_pd, single_pack: name##_ps)
#define LIKE(a, b) ((b) - _Generic((a), pack: zero, single_pack: single_zero))

/* NaN in the first operand gives the second. */
#define least(a, b) FOR(a, least)(a, LIKE(a, b))
#define most(a, b) FOR(a, most)(a, LIKE(a, b))
#define clip(a, low, high) FOR(a, within)(a, LIKE(a, low), LIKE(a, high))
#define pick(where, a, b) FOR(a, pick)(where, a, LIKE(a, b))
#define magnitude(a) FOR(a, size)(a)
#define square_root(a) FOR(a, root)(a)
#define share(a) clip(a, 0, 1)
#define ramp(a, ends) share(((a) - (ends)[0]) * (1 / ((ends)[1] - (ends)[0])))

/* The pack that starts at an address, and the same in the other precision. */
#define DOUBLES(address) (*(pack *)(address))
#define SINGLES(address) (*(single_pack *)(address))

static inline pack widened(const float *values) {
#if defined(X86) && WIDTH == 8
    return _mm512_cvtps_pd(_mm256_loadu_ps(values));
#elif defined(X86) && WIDTH == 4
    return _mm256_cvtps_pd(_mm_loadu_ps(values));
#else
    double wide[WIDTH];
    SIMD for (int l = 0; l < WIDTH; l++) wide[l] = values[l];
    return DOUBLES(wide);
#endif
}

static inline single_pack narrowed(const double *values) {
    float slim[SINGLE_WIDTH];
    SIMD for (int l = 0; l < SINGLE_WIDTH; l++) slim[l] = (float)values[l];
    return SINGLES(slim);
}

typedef union {
    single_pack value;
    single_lanes bits;
} single_view;

/* Adding this rounds to an integer and leaves it in the low bits. */
#define SINGLE_ROUNDER 0x1.8p23f
#define SINGLE_ROUNDER_BITS 0x4b400000
#define SINGLE_SQRT_HALF_BITS 0x3f3504f3
#define SINGLE_LN2_HIGH 0x1.62e4p-1f
#define SINGLE_LN2_LOW 0x1.7f7d1cp-20f
#define MANTISSA (1 << 23)

/* For |x| < 87, to a relative 2e-7. As `vector_exp`. */
static inline single_pack single_exp(single_pack x) {
    const single_view rounded = {x * (float)LOG2_E + SINGLE_ROUNDER};
    const single_pack m = rounded.value - SINGLE_ROUNDER, r = (x - m * SINGLE_LN2_HIGH) - m * SINGLE_LN2_LOW, s = r * r;
    const single_pack high = (1.0f / 24 + r * (1.0f / 120)) + s * (1.0f / 720);
    single_view value = {(1 + r) + s * ((0.5f + r * (1.0f / 6)) + s * high)};
    value.bits += (rounded.bits - SINGLE_ROUNDER_BITS) * MANTISSA;
    return value.value;
}

/* For normal x > 0, to a relative 2e-7: x = 2^m f with f in [sqrt(1/2), sqrt(2)), and log f = 2 atanh((f - 1) / (f + 1)). */
static inline single_pack single_log(single_pack x) {
    single_view f = {x}, m;
    const single_lanes exponent = (f.bits - SINGLE_SQRT_HALF_BITS) >> 23;
    f.bits -= exponent * MANTISSA;
    m.bits = exponent + SINGLE_ROUNDER_BITS;
    const single_pack t = (f.value - 1) / (f.value + 1), s = t * t;
    return (m.value - SINGLE_ROUNDER) * (float)LN2_HIGH + t * (2 + s * (2.0f / 3 + s * (2.0f / 5 + s * (2.0f / 7))));
}
