uses = ['wire']
sources = files(
  'allocator.cpp',
  'key_table.cpp',
)
