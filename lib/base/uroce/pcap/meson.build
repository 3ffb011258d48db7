uses = ['base']
private = [pcap]
sources = files('capture_path.cpp', 'capture_writer.cpp')
