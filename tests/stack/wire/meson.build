uses = [
  uroce['inspect'],
  uroce['link'],
  isal,
  cpp.find_library('rapidcheck'),
  declare_dependency(compile_args: '-DUROCE_FIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures')),
]
sources = files(
  'capture_test.cpp',
  'crc_form_test.cpp',
  'link_test.cpp',
  'packet_test.cpp',
  'property_test.cpp',
  'summary_test.cpp',
  'text_test.cpp',
)

# tests/e2e/test_wire.py has other software judge what this writes.
executable('write_frames', 'write_frames.cpp', dependencies: uroce['inspect'], override_options: 'optimization=0')
