uses = [uroce['runners']]
sources = files(
  'fault_test.cpp',
  'collective_test.cpp',
  'flow_test.cpp',
  'reader_test.cpp',
  'report_test.cpp',
  'size_file_test.cpp',
)
