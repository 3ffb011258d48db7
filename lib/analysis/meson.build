uses = [uroce['inspect']]
private = [fmt]
sources = files(
  'analyser.cpp',
  'message_checker.cpp',
  'packet_rules.cpp',
  'pause_clock.cpp',
  'report.cpp',
  'sequence.cpp',
  'stream_table.cpp',
)
