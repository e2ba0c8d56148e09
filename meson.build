project(
  'algebraic-ml',
  'c',
  'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release'],
)

python = import('python').find_installation(pure: false)
cython = find_program('cython')
cc = meson.get_compiler('c')

# MSVC lacks the vector extensions, and GCC cannot align the stack for them there.
if host_machine.system() == 'windows' and cc.get_id() not in ['clang', 'clang-cl']
  error('On Windows, set the environment variable CC to clang-cl. The compiler is', cc.get_id())
endif
if cc.sizeof('void*') != 8 or host_machine.endian() != 'little'
  error('The kernels need a 64-bit little-endian CPU, not', host_machine.cpu())
endif

# The compiler flags of each variant. The baseline is always built, so a build runs on any CPU.
variants = {'baseline': []}
builds_all = get_option('variants') == 'all' or meson.is_cross_build()
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mbmi', '-mbmi2', '-mpopcnt']
  avx512 = ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mavx512vpopcntdq']
  foreach variant, flags : {'avx2': avx2, 'avx512': avx2 + avx512}
    if builds_all or cc.run(
      f'#include "cpu.h"\nint main(void) { return !cpu_has_@variant@(); }',
      include_directories: include_directories('aml_fast/kernels'),
      name: variant + ' on this CPU',
    ).returncode() == 0
      variants += {variant: flags}
    endif
  endforeach
endif
# Where the baseline is only a fallback for an older CPU, a lower level saves a fifth of the build.
is_fallback = not builds_all and 'avx2' in variants and get_option('optimization') == '3'
variant_options = {'baseline': is_fallback ? ['optimization=1'] : []}
summary('Kernel variants', variants.keys(), list_sep: ', ')

checks = get_option('bounds_checks') ? 'True' : 'False'
directives = [
  'language_level=3',
  'boundscheck=' + checks,
  'initializedcheck=' + checks,
  'wraparound=False',
  'cdivision=True',
  'auto_pickle=False',
  'freethreading_compatible=True',
  # Plain functions compile faster than Cython's own, and these signatures let the stubs be checked.
  'binding=False',
  'embedsignature=True',
  'embedsignature.format=clinic',
]
# Each source is translated to C once, and that is compiled for each variant.
cythonize = [cython, '--depfile', '-X', ','.join(directives), '@INPUT@', '-o', '@OUTPUT@']

subdir('aml_fast/kernels')
subdir('aml_learn/kernels')

# Meson matches excluded directories by their whole relative path, so each one has to be listed.
find_bytecode = '''
import glob, sys
print(*glob.glob("**/__pycache__", root_dir=sys.argv[1], recursive=True))
'''

foreach package : ['aml_ref', 'aml_fast', 'aml_learn', 'spec/aml_spec']
  directory = meson.project_source_root() / package
  bytecode = run_command(python, '-c', find_bytecode, directory, check: true)
  install_subdir(
    package,
    install_dir: python.get_install_dir(),
    exclude_directories: bytecode.stdout().split() + ['kernels'],
  )
endforeach
