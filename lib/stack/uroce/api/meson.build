uses = ['engine', 'control']
sources = files(
  'connection.cpp',
  'device.cpp',
  'exchanges.cpp',
  'failure_text.cpp',
  'memory.cpp',
  'queues.cpp',
)
