uses = ['engine', 'inspect']
sources = files(
  'emitter.cpp',
  'message_source.cpp',
  'replay_source.cpp',
)
