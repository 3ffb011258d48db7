uses = [uroce['engine']]
sources = files(
  'exchange_test.cpp',
)
