uses = [
  uroce['fabric'],
  uroce['inspect'],
  declare_dependency(compile_args: '-DUROCE_FIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures')),
]
sources = files(
  'api_test.cpp',
  'cm_loss_test.cpp',
  'cm_stranger_test.cpp',
  'cm_test.cpp',
  'lifetime_test.cpp',
  'network_test.cpp',
)
