uses = [uroce['fabric']]
sources = files(
  'flow_control_test.cpp',
  'routing_test.cpp',
  'simulator_test.cpp',
  'switch_test.cpp',
  'topology_test.cpp',
)
