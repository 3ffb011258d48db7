uses = [uroce['wire']]
private = [fmt, pcap]
sources = files(
  'capture_writer.cpp',
  'hand_off_link.cpp',
  'impaired_link.cpp',
  'impairment.cpp',
  'simulated_link.cpp',
)
