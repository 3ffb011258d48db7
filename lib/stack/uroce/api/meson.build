uses = [uroce['engine'], uroce['control']]
private = [fmt]
sources = files(
  'connection.cpp',
  'device.cpp',
  'exchanges.cpp',
  'failure_text.cpp',
  'memory.cpp',
  'queues.cpp',
)
