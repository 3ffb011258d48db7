uses = [uroce['engine'], uroce['inspect']]
private = [fmt]
sources = files(
  'emitter.cpp',
  'message_source.cpp',
  'replay_source.cpp',
)
