uses = ['host', 'ibverbs']
sources = files('native_port.cpp', 'verbs_port.cpp')
