uses = [uroce['wire']]
private = [fmt, pcap]
sources = files(
  'capture_reader.cpp',
  'dissection.cpp',
  'summary.cpp',
)
