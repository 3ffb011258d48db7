uses = [
  uroce['fabric'],
  uroce['inspect'],
]
sources = files(
  'api_test.cpp',
  'cm_loss_test.cpp',
  'cm_stranger_test.cpp',
  'cm_test.cpp',
  'device_memory_test.cpp',
  'lifetime_test.cpp',
  'network_test.cpp',
  'xrc_connection_test.cpp',
)
