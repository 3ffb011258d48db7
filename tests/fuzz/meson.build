# Each NAME_fuzzer.cpp, with the libraries that it uses. `scripts/fuzz NAME SECONDS` runs one under libFuzzer; every
# other build replays corpus/NAME as a test.
fuzzers = {
  'capture': [uroce['craft'], uroce['ladder']],
  'cm': [uroce['fabric'], uroce['bench']],
  'config': [uroce['daemon']],
  'conform': [uroce['conformance']],
  'craft': [uroce['craft']],
  'fabric': [uroce['fabric']],
  'frame': [uroce['inspect'], uroce['udp']],
  'lesson': [uroce['lessons']],
  'nvme': [uroce['nvme']],
  'qp': [uroce['engine']],
  'report': [uroce['views']],
  'rsocket': [
    uroce['attach'].partial_dependency(compile_args: true),
    declare_dependency(sources: files('../../lib/client/uroce/verbs/rsocket_protocol.cpp')),
  ],
  'scenario': [uroce['runners']],
  'text': [uroce['options']],
}

if get_option('fuzzing')
  driver = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  driver = declare_dependency(link_whole: static_library('replay', 'replay.cpp', override_options: 'optimization=0'))
endif

foreach name, uses : fuzzers
  program = executable(
    name + '_fuzzer',
    name + '_fuzzer.cpp',
    dependencies: [uses, support, driver, fmt],
    override_options: get_option('fuzzing') ? [] : ['optimization=0'],
  )
  if not get_option('fuzzing')
    test(name + '_corpus', program, args: meson.current_source_dir() / 'corpus' / name, timeout: 600)
  endif
endforeach
