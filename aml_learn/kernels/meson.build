# Otherwise GCC leaves the solver's inner loops as calls, for the size of their arrays.
inlining = cc.get_supported_arguments('--param=large-stack-frame=16384')

# Fused multiply-adds would round differently on different CPUs. Without traps and errno, the
# compiler may compare floats and take their roots side by side.
arithmetic = []
foreach flag : ['-ffp-contract=off', '-fno-trapping-math', '-fno-math-errno', '-fno-strict-aliasing']
  arithmetic += cc.get_id() == 'clang-cl' ? '/clang:' + flag : flag
endforeach

source = custom_target(
  input: 'kernels.pyx',
  output: 'kernels.c',
  depfile: 'kernels.c.dep',
  command: cythonize,
)
foreach variant, flags : variants
  python.extension_module(
    variant + '_kernels',
    source,
    c_args: flags + inlining + arithmetic,
    override_options: variant_options.get(variant, []),
    subdir: 'aml_learn/kernels',
    install: true,
  )
endforeach

python.install_sources('__init__.py', 'kernels.pyi', subdir: 'aml_learn/kernels')
