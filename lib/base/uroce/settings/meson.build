uses = ['base']
public = [dependency('tomlplusplus')]
sources = files(
  'key_list.cpp',
  'parsers.cpp',
  'table_reader.cpp',
)
