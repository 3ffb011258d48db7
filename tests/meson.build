gtest = [dependency('gtest_main'), dependency('gmock')]

# So that any test can include "support/...".
support = declare_dependency(
  include_directories: '.',
  compile_args: '-DUROCE_FIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures'),
)

# Each folder sets `uses` and `sources`, and becomes the test NAME and the program NAME_test, after its last name.
foreach folder : [
  'base',
  'stack/wire',
  'stack/transport',
  'stack/control',
  'stack/nvme',
  'stack/simulation',
  'capture',
  'fabric',
  'drivers/shm',
  'drivers/udp',
  'drivers/dpdk',
  'drivers/mlx5',
  'host',
  'client',
  'traffic/bench',
  'traffic/scenario',
  'daemon',
]
  subdir(folder)
  name = folder.split('/')[-1]
  # Only the simulation runs for longer than it takes to optimise.
  options = name == 'simulation' ? [] : ['optimization=0']
  program = executable(name + '_test', sources, dependencies: [uses, support, gtest, fmt], override_options: options)
  if name == 'client'
    test(name, programs['uroce'], args: ['run', '--private', '--', program], protocol: 'gtest', timeout: 600)
  else
    test(name, program, protocol: 'gtest', timeout: 600)
  endif
endforeach

subdir('fuzz')
subdir('interop')
