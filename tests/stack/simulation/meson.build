uses = [uroce['analysis'], uroce['engine']]
sources = files(
  'connection.cpp',
  'flow.cpp',
  'loss_test.cpp',
  'random_test.cpp',
)
