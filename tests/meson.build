gtest = [dependency('gtest_main'), dependency('gmock')]

# Each folder sets `uses` and `sources`, and becomes the program FOLDER_test.
foreach folder : [
  'transport',
  'dpdk',
  'mlx5',
  'simulation',
  'wire',
  'control',
  'fabric',
  'traffic',
  'scenario',
  'daemon',
  'host',
  'verbs',
]
  subdir(folder)
  # Only the simulation runs for longer than it takes to optimise.
  options = folder == 'simulation' ? [] : ['optimization=0']
  program = executable(folder + '_test', sources, dependencies: [uses, gtest, fmt], override_options: options)
  if folder == 'verbs'
    test(folder, programs['uroce'], args: ['run', '--private', '--', program], protocol: 'gtest', timeout: 600)
  else
    test(folder, program, protocol: 'gtest', timeout: 600)
  endif
endforeach

subdir('fuzz')
subdir('interop')
