/* Which builds of the vector maths this CPU can run. Compiled for the baseline instruction set. */
#include "vector_math.h"

const double msf_one = 1; /* see elementary.h */

extern const msf_vector_math msf_build_baseline;
#ifdef MSF_X86_BUILDS
extern const msf_vector_math msf_build_avx2, msf_build_avx512;
#endif

const msf_vector_math *msf_supported_build(int index) {
    if (index == 0) return &msf_build_baseline;
#ifdef MSF_X86_BUILDS
    /* These built-ins also check that the operating system saves the wide registers. */
    const int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const int avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if (index == 1 && avx2) return &msf_build_avx2;
    if (index == 2 && avx512) return &msf_build_avx512;
#endif
    return NULL;
}
