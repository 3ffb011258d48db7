uses = [uroce['engine'], uroce['control']]
private = [fmt]
sources = files(
  'connection.cpp',
  'device.cpp',
  'exchanges.cpp',
  'memory.cpp',
  'queues.cpp',
)
