uses = [uroce['wire']]
private = [fmt, pcap]
sources = files(
  'capture_reader.cpp',
  'capture_writer.cpp',
  'dissection.cpp',
  'summary.cpp',
)
