uses = [
  uroce['inspect'],
  uroce['link'],
  isal,
  cpp.find_library('rapidcheck'),
]
sources = files(
  'crc_form_test.cpp',
  'link_test.cpp',
  'packet_test.cpp',
  'property_test.cpp',
)

# tests/e2e/test_wire.py has other software judge what this writes.
executable('write_frames', 'write_frames.cpp', dependencies: [uroce['inspect'], support], override_options: 'optimization=0')
