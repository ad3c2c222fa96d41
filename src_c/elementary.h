/* A branch-free exp and log, which compilers vectorise. They are accurate to a few units in the last place. */
#ifndef MSF_ELEMENTARY_H
#define MSF_ELEMENTARY_H

#include <stdint.h>
#include <string.h>

/* log 2 in two parts; the first has trailing zero bits, so its product with an exponent is exact. */
#define LN2_HIGH 0x1.62e42fee00000p-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define LOG2_E 0x1.71547652b82fep+0
#define ONE_BITS UINT64_C(0x3ff0000000000000)

/* Adding this rounds to an integer and leaves it in the low bits. */
#define ROUNDER 0x1.8p52

/* exp is 0 below this. The square of exp(-350) is still normal, and subnormal arithmetic is slow. */
#define EXP_FLOOR (-350.0)
/* exp saturates here, just short of overflow. */
#define EXP_CEILING 709.0

/* GCC turns a comparison with a constant into masks and blends, and one with any other number into a single minimum or
 * maximum. So bounds are multiplied by a one that it cannot see. NaN goes to the upper bound. */
extern const double msf_one;

static inline double at_least(double x, double low) { return x > low * msf_one ? x : low * msf_one; }

static inline double within(double x, double low, double high) {
    return at_least(x < high * msf_one ? x : high * msf_one, low);
}

static inline uint64_t to_bits(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline double from_bits(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* exp(x) = 2^m exp(r) with |r| <= log(2) / 2, and exp(r) by its Taylor series, even and odd terms apart. */
static inline double vector_exp(double x) {
    const double bounded = within(x, EXP_FLOOR, EXP_CEILING);
    const double rounded = bounded * LOG2_E + ROUNDER;
    const double m = rounded - ROUNDER;
    const double r = (bounded - m * LN2_HIGH) - m * LN2_LOW;
    const double s = r * r;
    const double even =
        1.0 / 2 + s * (1.0 / 24 + s * (1.0 / 720 + s * (1.0 / 40320 + s * (1.0 / 3628800 + s * (1.0 / 479001600)))));
    const double odd = 1.0 / 6 + s * (1.0 / 120 + s * (1.0 / 5040 + s * (1.0 / 362880 + s * (1.0 / 39916800))));
    const double value = (1.0 + (r + s * (even + r * odd))) * from_bits((to_bits(rounded) << 52) + ONE_BITS);
    return x > EXP_FLOOR ? value : 0.0;
}

#define SQRT_HALF_BITS UINT64_C(0x3fe6a09e667f3bcd)

/* For x >= 1: x = 2^m f with f in [sqrt(1/2), sqrt(2)), and log f = 2 atanh((f - 1) / (f + 1)). */
static inline double vector_log(double x) {
    const uint64_t exponent = (to_bits(x) - SQRT_HALF_BITS) >> 52;
    const double f = from_bits(to_bits(x) - (exponent << 52)), m = from_bits(to_bits(ROUNDER) + exponent) - ROUNDER;
    const double t = (f - 1) / (f + 1), s = t * t;
    const double high = 2.0 / 11 + s * (2.0 / 13 + s * (2.0 / 15 + s * (2.0 / 17 + s * (2.0 / 19))));
    return m * LN2_HIGH + (m * LN2_LOW + t * (2 + s * (2.0 / 3 + s * (2.0 / 5 + s * (2.0 / 7 + s * (2.0 / 9 + s * high))))));
}

#endif
