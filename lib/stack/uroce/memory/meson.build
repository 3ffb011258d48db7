uses = ['wire']
sources = files(
  'allocator.cpp',
  'device_memory.cpp',
  'key_table.cpp',
)
