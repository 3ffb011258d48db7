uses = [uroce['inspect'], fmt, dependency('CLI11'), dependency('nlohmann_json')]
sources = files(
  'decode.cpp',
  'main.cpp',
  'output.cpp',
)
