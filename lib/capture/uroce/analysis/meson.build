uses = ['inspect']
sources = files(
  'ack_checker.cpp',
  'analyser.cpp',
  'copy_filter.cpp',
  'message_checker.cpp',
  'packet_rules.cpp',
  'pause_clock.cpp',
  'report.cpp',
  'sequence.cpp',
  'stream_table.cpp',
)
