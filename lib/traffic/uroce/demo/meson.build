uses = ['bench_runner', 'inspect']
sources = files('demo.cpp', 'ladder_link.cpp')
