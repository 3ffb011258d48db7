uses = [uroce['runners']]
sources = files(
  'collective_test.cpp',
  'flow_test.cpp',
  'reader_test.cpp',
  'report_test.cpp',
  'size_file_test.cpp',
)
