uses = ['base']
private = [threads, dependency('boost', include_type: 'system')]
sources = files('child_process.cpp')
