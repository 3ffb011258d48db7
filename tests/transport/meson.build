uses = [
  uroce['engine'],
  uroce['inspect'],
  declare_dependency(compile_args: '-DUROCE_FIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures')),
]
sources = files(
  'allocation_test.cpp',
  'congestion_test.cpp',
  'drop_test.cpp',
  'exchange_test.cpp',
  'flush_test.cpp',
  'lifecycle_test.cpp',
  'packets.cpp',
  'parts_test.cpp',
  'queues_test.cpp',
  'recovery_test.cpp',
  'refusal_test.cpp',
  'replay_test.cpp',
  'requester_test.cpp',
  'responder_test.cpp',
  'story.cpp',
  'unreliable_test.cpp',
  'windows_test.cpp',
)
