uses = ['bench', 'ports', 'results']
sources = files('client.cpp', 'plan_reader.cpp', 'report.cpp', 'run.cpp', 'serve.cpp', 'shares.cpp')
