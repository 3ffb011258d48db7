uses = ['engine', 'control']
sources = files(
  'cm_client.cpp',
  'connection.cpp',
  'device.cpp',
  'failure_text.cpp',
  'memory.cpp',
  'queues.cpp',
)
