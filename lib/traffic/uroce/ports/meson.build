uses = ['flows', 'host', 'ibverbs', 'process']
sources = files('native_port.cpp', 'path_set.cpp', 'peer_process.cpp', 'verbs_port.cpp')
