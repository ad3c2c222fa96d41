/* Whole vector registers. Running sums stay in them only if the compiler sees them as such, so GCC and Clang are told. */

#if defined(__GNUC__)
#define SIMD _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 16")
#define INLINED static inline __attribute__((always_inline))
#if defined(__AVX512F__)
#define WIDTH 8
#define SINGLE_WIDTH 16
#elif defined(__AVX__)
#define WIDTH 4
#define SINGLE_WIDTH 8
#else
#define WIDTH 2
#define SINGLE_WIDTH 4
#endif
typedef double pack __attribute__((vector_size(WIDTH * sizeof(double)), aligned(sizeof(double)), may_alias));
typedef float single_pack __attribute__((vector_size(sizeof(pack)), aligned(sizeof(float)), may_alias));
/* What a comparison of packs gives. */
typedef int64_t lanes __attribute__((vector_size(sizeof(pack))));
typedef int32_t single_lanes __attribute__((vector_size(sizeof(pack))));
#else
#define SIMD
#define UNROLLED
#define INLINED static inline
#define WIDTH 1
#define SINGLE_WIDTH 1
typedef double pack;
typedef float single_pack;
typedef int32_t lanes, single_lanes;
#endif

#define PACKS (MSF_LANES / WIDTH)
#define EACH_PACK(l) for (int l = 0; l < PACKS; l++)

#define JOIN(a, b) a##b
#define STEPS_2(first) first, first + 2
#define STEPS_4(first) STEPS_2(first), STEPS_2(first + 4)
#define STEPS_8(first) STEPS_4(first), STEPS_4(first + 8)
#define STEPS_16(first) STEPS_8(first), STEPS_8(first + 16)
#define STEPS(count, first) JOIN(STEPS_, count)(first)

/* Every other lane of two packs laid end to end, from lane `first`. */
#if WIDTH == 1
#define UNZIP(a, b, first) (a)
#define UNZIP_SINGLES UNZIP
#elif defined(__clang__)
#define UNZIP(a, b, first) __builtin_shufflevector(a, b, STEPS(WIDTH, first))
#define UNZIP_SINGLES(a, b, first) __builtin_shufflevector(a, b, STEPS(SINGLE_WIDTH, first))
#else
#define UNZIP(a, b, first) __builtin_shuffle(a, b, (lanes){STEPS(WIDTH, first)})
#define UNZIP_SINGLES(a, b, first) __builtin_shuffle(a, b, (single_lanes){STEPS(SINGLE_WIDTH, first)})
#endif

static const pack zero;

static inline double total(pack sum) {
    double values[WIDTH];
    memcpy(values, &sum, sizeof values);
    for (int half = WIDTH / 2; half > 0; half /= 2)
        for (int l = 0; l < half; l++) values[l] += values[l + half];
    return values[0];
}
