uses = [uroce['stateless'], uroce['fabric'], uroce['bench_runner']]
sources = files(
  'bench_failure_test.cpp',
  'bench_random_test.cpp',
  'bench_test.cpp',
  'parts_test.cpp',
  'paths_test.cpp',
  'stateless_test.cpp',
)
