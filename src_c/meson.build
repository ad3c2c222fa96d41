# Never -march=native, which ties a wheel to one CPU, nor -ffast-math, which flushes subnormals process-wide.
vector_args = []
if cc.get_argument_syntax() == 'gcc'
  vector_args = cc.get_supported_arguments(
    '-fopenmp-simd', '-fno-math-errno', '-fno-trapping-math', '-ffp-contract=fast',
  )
endif

builds = {'baseline': []}
dispatch_args = []
avx2_args = ['-mavx2', '-mfma']
avx512_args = avx2_args + ['-mavx512f', '-mavx512dq', '-mprefer-vector-width=512']
if (
  host_machine.cpu_family() == 'x86_64'
  and cc.get_argument_syntax() == 'gcc'
  and cc.has_multi_arguments(avx512_args)
  and cc.links('int main(void) { return __builtin_cpu_supports("avx512dq"); }', name: 'CPU detection')
)
  builds += {'avx2': avx2_args, 'avx512': avx512_args}
  dispatch_args += '-DMSF_X86_BUILDS'
endif

build_libraries = []
foreach name, args : builds
  build_libraries += static_library(
    'vector_math_' + name,
    'vector_math.c',
    c_args: vector_args + args + ['-DMSF_BUILD=' + name],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

vector_math = declare_dependency(
  include_directories: '.',
  link_with: static_library(
    'dispatch', 'dispatch.c', c_args: dispatch_args, link_with: build_libraries, gnu_symbol_visibility: 'hidden',
  ),
  dependencies: cc.find_library('m', required: false),
)
