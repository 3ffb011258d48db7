uses = ['analysis', 'json']
sources = files('check.cpp', 'report_writer.cpp')
