project(
  'meanshift_fast',
  'c', 'cython',
  version: '0.4.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

cc = meson.get_compiler('c')
py = import('python').find_installation(pure: false)

subdir('src_c')

checked = get_option('bounds_checks') ? 'True' : 'False'
cython_args = ['-Xboundscheck=' + checked, '-Xinitializedcheck=' + checked, '-Xwraparound=False', '-Xcdivision=True']
cython_args += ['-Xauto_pickle=False', '-I' + meson.current_build_dir()]

# From SciPy 1.18 on, the width of BLAS's integers is a property of the SciPy build.
blas_int = 'from scipy.linalg.cython_blas cimport blas_int'
found = run_command(
  py, '-c', 'import pathlib, scipy; print("blas_int" in (pathlib.Path(scipy.__file__).parent / "linalg/cython_blas.pxd").read_text())',
  check: true,
).stdout().strip() == 'True'
configure_file(
  input: 'meanshift_fast/_native/blas_types.pxd.in',
  output: 'blas_types.pxd',
  configuration: {'DECLARATION': found ? blas_int : 'ctypedef int blas_int'},
)

# The regression's loops over rows are in Cython, and vectorise only if a comparison cannot trap.
branchless_args = cc.get_supported_arguments('-fno-trapping-math')

compiled = {
  '_native': ['simd', 'matrices', 'tiles', 'sums', 'bins', 'columns', 'sheet', 'conditionals'],
  '_univariate': [
    'halves', 'steps', 'fence', 'grid', 'histogram', 'curves', 'explanations', 'copies', 'tails', 'reading', 'passes', 'queue',
    'neighbours', 'fit', 'rates',
  ],
  '_multivariate': ['sorted_columns', 'splits', 'sides'],
  '_regression': ['outline', 'design', 'ties', 'start', 'outvoting', 'scales', 'weights', 'settle', 'responses'],
  '_paper': ['atoms', 'nonnegative', 'any_shifts'],
}
foreach package, names : compiled
  foreach name : names
    py.extension_module(
      name,
      'meanshift_fast' / package / name + '.pyx',
      cython_args: cython_args,
      c_args: package == '_regression' ? branchless_args : [],
      dependencies: vector_math,
      limited_api: '3.11',
      subdir: 'meanshift_fast' / package,
      install: true,
    )
  endforeach
endforeach

packages = ['.', '_api', '_data', '_model'] + compiled.keys()
caches = []
foreach package : packages
  caches += package / '__pycache__'
endforeach
install_subdir(
  'meanshift_fast', install_dir: py.get_install_dir(), install_tag: 'python-runtime', exclude_directories: caches,
)
