threads = dependency('threads')
# Short loops over bitsets must not become calls to memset and memcpy, and copies of them only
# lengthen the build. Helpers with a block on the stack are still to be inlined.
loops = cc.get_supported_arguments(
  '-fno-tree-loop-distribute-patterns',
  '-fno-unswitch-loops',
  '-fno-split-loops',
  '--param=vect-epilogues-nomask=0',
  '--param=large-stack-frame=16384',
)

foreach module : ['cpu', 'native']
  source = custom_target(
    input: module + '.pyx',
    output: module + '.c',
    depfile: module + '.c.dep',
    command: cythonize,
  )
  foreach variant, flags : module == 'cpu' ? {'baseline': []} : variants
    python.extension_module(
      module == 'cpu' ? module : variant + '_' + module,
      source,
      c_args: flags + loops,
      override_options: variant_options.get(variant, []),
      dependencies: threads,
      subdir: 'aml_fast/kernels',
      install: true,
    )
  endforeach
  python.install_sources(module + '.pyi', subdir: 'aml_fast/kernels')
endforeach

python.install_sources('__init__.py', subdir: 'aml_fast/kernels')
