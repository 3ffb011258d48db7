uses = ['host', 'ibverbs', 'process']
sources = files('native_port.cpp', 'peer_process.cpp', 'verbs_port.cpp')
