uses = [uroce['analysis'], uroce['engine']]
sources = files(
  'connection.cpp',
  'fast_sender_test.cpp',
  'flow.cpp',
  'loss_test.cpp',
  'random_test.cpp',
)
